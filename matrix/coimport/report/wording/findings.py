"""Phrases for a finding."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from coimport.model.findings import Culprit, Finding, Severity
from coimport.report.text import without_traceback
from coimport.report.tones import Tone
from coimport.support.symbols import demangle_within
from coimport.support.words import some

_ALIKE = 3


def readable(finding: Finding) -> Finding:
    """Spell out C++ names. The output keeps them as the process wrote them, and does not repeat the stack."""
    return replace(
        finding,
        message=demangle_within(finding.message),
        mechanism=demangle_within(finding.mechanism),
        observations=tuple(replace(seen, detail=demangle_within(seen.detail)) for seen in finding.observations),
        suspects=tuple(map(demangle_within, finding.suspects)),
        output=without_traceback(finding.output, finding.python_stack),
    )


def with_alike_folded(findings: Iterable[Finding]) -> list[Finding]:
    """Fold warnings that differ only in the file that they name into one, with a line for each."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        if finding.severity is Severity.WARNING and not finding.phase and len(finding.culprits) <= 1:
            groups.setdefault(replace(finding, message="", culprits=(), cells=()), []).append(finding)
        else:
            groups[object()] = [finding]
    folded = []
    for alike in groups.values():
        if len(alike) < _ALIKE:
            folded += alike
        else:
            folded.append(_as_one(alike))
    return folded


def _as_one(alike: Sequence[Finding]) -> Finding:
    cells: list[str] = []
    for finding in alike:
        cells += finding.cells
    message = "\n".join(finding.message for finding in alike)
    return replace(alike[0], message=message, culprits=(), cells=tuple(dict.fromkeys(cells)))


def label_of(finding: Finding) -> str:
    return "waived" if finding.waived is not None else str(finding.severity)


def tone_of(finding: Finding) -> Tone:
    return Tone.BAD if finding.severity is Severity.ERROR else Tone.UNSURE


def owner_of(culprit: Culprit) -> str:
    return f"{culprit.distribution} {culprit.version}".strip()


def advice_of(finding: Finding) -> list[tuple[str, str]]:
    """List the labelled lines that close a finding."""
    workaround, upstream_fix = "fix", "fix"  # for one such as the gate's, where nobody is upstream
    if finding.phase or (finding.today and finding.maintainers):
        workaround, upstream_fix = "workaround", "upstream fix"
    rows = [("suspect", suspect) for suspect in finding.suspects]
    rows += [
        (workaround, finding.today),
        (upstream_fix, finding.maintainers),
        ("waived", finding.waived or ""),
        ("cells", some(finding.cells, 3)),
    ]
    return [(label, text) for label, text in rows if text]
