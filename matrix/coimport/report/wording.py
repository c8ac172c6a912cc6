"""The phrases that every format shares."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum

from coimport.model.findings import Culprit, Finding, Severity, Verdict
from coimport.model.plans import Peer
from coimport.model.results import ControlRecord, Evidence, Result, System
from coimport.model.scenarios import Ending, ScenarioRecord, Status
from coimport.model.targets import Depth
from coimport.report.text import without_traceback
from coimport.support.symbols import demangle_within
from coimport.support.words import count, some


class Tone(StrEnum):
    GOOD = "good"
    BAD = "bad"
    UNSURE = "unsure"
    QUIET = "quiet"


VERDICT_TONES = {Verdict.PASS: Tone.GOOD, Verdict.FAIL: Tone.BAD, Verdict.INCOMPLETE: Tone.UNSURE}
_ALIKE = 3
_DEPTHS = {
    Depth.NONE: "nothing was run",
    Depth.SCANNED: "scanned only",
    Depth.WINE: "ran under Wine",
    Depth.NATIVE: "ran natively",
}
ENDINGS = {
    Ending.ALIVE: "objects alive at exit",
    Ending.RELEASED: "objects released early",
    Ending.SYS_EXIT: "sys.exit",
    Ending.UNCAUGHT: "an uncaught exception",
    Ending.DAEMON: "a daemon thread left running",
    Ending.ABRUPT: "shutdown skipped",
}


def verdict_words(result: Result) -> str:
    return f"{result.verdict} (partial)" if result.partial else str(result.verdict)


def depth_words(depth: Depth, gpu: bool) -> str:
    if depth in (Depth.NONE, Depth.SCANNED):
        return _DEPTHS[depth]
    return f"{_DEPTHS[depth]}, {'with' if gpu else 'without'} a GPU"


def tally(result: Result) -> str:
    """What was found, like "1 error, 2 warnings"."""
    errors = sum(finding.severity is Severity.ERROR for finding in result.findings)
    waived = sum(finding.waived is not None for finding in result.findings)
    warnings = sum(each.severity is Severity.WARNING and each.waived is None for each in result.findings)
    parts = [count(number, noun) for number, noun in ((errors, "error"), (warnings, "warning")) if number]
    parts += [f"{waived} waived"] if waived else []
    parts += [f"not checked: {_unchecked(result)}"] if result.incomplete else []
    return ", ".join(parts) or "no findings"


def _unchecked(result: Result) -> str:
    """The cells, or else the start of what the first gap says."""
    if all(gap.cell for gap in result.incomplete):
        return some((gap.cell or "" for gap in result.incomplete), 3)
    first, *others = dict.fromkeys(gap.message for gap in result.incomplete)
    words = first.strip().partition("\n")[0].partition(": ")[0].rstrip(".")
    return words + (f" (and {len(others)} more)" if others else "")


def system_words(ran_on: System) -> str:
    python = f"Python {ran_on.python}" if ran_on.python[:1].isdigit() else ran_on.python
    return ", ".join(filter(None, (ran_on.system, ran_on.libc, python, f"coimport {ran_on.coimport}", ran_on.date)))


def systems(result: Result) -> list[str]:
    """What the result was made on. Cells that differ only in their Python share a line."""
    known = [each for each in (result.ran_on, *(cell.ran_on for cell in result.cells)) if each]
    pythons: dict[System, list[str]] = {}
    for each in known:
        pythons.setdefault(replace(each, python="", date=each.date[:10]), []).append(each.python)
    return [system_words(replace(each, python=some(filter(None, found), 9))) for each, found in pythons.items()]


def cell_name(cell: Evidence) -> str:
    """Its id, with the real platform tag of its wheels where the id does not spell that."""
    tags = (wheel.file.removesuffix(".whl").rpartition("-")[2] for wheel in cell.wheels if wheel.file.endswith(".whl"))
    other = some((tag.partition(".")[0] for tag in tags if f"-{tag}-" not in f"{cell.cell}-"), 2)
    return f"{cell.cell} ({other})" if other else cell.cell


def natural_order(text: str) -> list[str]:
    """Sorts 3.9 before 3.10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def extent(result: Result) -> list[str]:
    """How much was tried, and how deep it went."""
    scenarios = [*result.scenarios, *(each for cell in result.cells for each in cell.scenarios)]
    if (
        result.command == "why"
    ):  # its scenarios are only the steps of a search, and it cannot tell what hardware was used
        return [_DEPTHS[result.depth]]
    runs, planned = sum(each.runs for each in scenarios), len(result.cells) + len(result.not_run)
    parts = []
    if planned:
        parts.append(f"{len(result.cells)} of {count(planned, 'cell')}" if result.not_run else count(planned, "cell"))
    if result.modules:
        parts.append(count(len(result.modules), "module"))
    elif result.binaries:
        parts.append(count(len(result.binaries), "binary"))
    if scenarios:
        parts.append(count(len(scenarios), "scenario") + (f" in {runs} runs" if runs > len(scenarios) else ""))
    if len(depths := {cell.depth for cell in result.cells}) > 1:
        parts += [f"{sum(c.depth is d for c in result.cells)} {_DEPTHS[d]}" for d in reversed(Depth) if d in depths]
        return [*parts, "with a GPU" if result.gpu else "without a GPU"]
    return [*parts, depth_words(result.depth, result.gpu)]


def readable(finding: Finding) -> Finding:
    """With C++ names spelt out. Its output keeps them as the process wrote them, and does not repeat the stack."""
    return replace(
        finding,
        message=demangle_within(finding.message),
        mechanism=demangle_within(finding.mechanism),
        observations=tuple(replace(each, detail=demangle_within(each.detail)) for each in finding.observations),
        suspects=tuple(map(demangle_within, finding.suspects)),
        output=without_traceback(finding.output, finding.python_stack),
    )


def shown(findings: Iterable[Finding]) -> list[Finding]:
    """Warnings that differ only in the file that they name become one, with a line for each."""

    def kind(each: Finding) -> object:
        is_plain = each.severity is Severity.WARNING and not each.phase and len(each.culprits) <= 1
        return replace(each, message="", culprits=(), cells=()) if is_plain else object()

    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(kind(finding), []).append(finding)
    return [each for alike in groups.values() for each in (alike if len(alike) < _ALIKE else [_as_one(alike)])]


def _as_one(alike: Sequence[Finding]) -> Finding:
    cells = dict.fromkeys(cell for each in alike for cell in each.cells)
    return replace(alike[0], message="\n".join(each.message for each in alike), culprits=(), cells=tuple(cells))


def cell_result(cell: Evidence) -> str:
    """Where a verdict stands alone, a cell that ran nothing must not read as a pass."""
    return "scanned" if cell.verdict is Verdict.PASS and cell.depth is Depth.SCANNED else str(cell.verdict)


def label_of(finding: Finding) -> str:
    return "waived" if finding.waived is not None else str(finding.severity)


def tone_of(finding: Finding) -> Tone:
    return Tone.BAD if finding.severity is Severity.ERROR else Tone.UNSURE


def tone_of_word(word: str) -> Tone:
    return next((tone for verdict, tone in VERDICT_TONES.items() if verdict == word), Tone.QUIET)


def owner_of(culprit: Culprit) -> str:
    return f"{culprit.distribution} {culprit.version}".strip()


def advice_of(finding: Finding) -> list[tuple[str, str]]:
    is_own = not (finding.phase or (finding.today and finding.maintainers))  # such as the gate's: nobody is upstream
    rows = [
        *(("suspect", each) for each in finding.suspects),
        ("fix" if is_own else "workaround", finding.today),
        ("fix" if is_own else "upstream fix", finding.maintainers),
        ("waived", finding.waived or ""),
        ("cells", some(finding.cells, 3)),
    ]
    return [(label, text) for label, text in rows if text]


def peer_words(peer: Peer) -> str:
    if peer.absent is not None:
        return f"{peer.name} (not applicable)"
    return f"{peer.name} {peer_version(peer)}".strip()


def peer_version(peer: Peer) -> str:
    return peer.install[0].partition("==")[2].partition(";")[0].strip() if peer.install else ""


def scenario_name(record: ScenarioRecord) -> str:
    return ", ".join(record.order) + (f", then unload {record.unload}" if record.unload else "")


def long_order(order: Iterable[str]) -> str:
    """Each package once, so that a large one does not crowd out the rest."""
    packages = Counter(module.partition(".")[0] for module in order)
    return some(name if modules == 1 else f"{name} ({modules} modules)" for name, modules in packages.items())


def scenario_tone(record: ScenarioRecord) -> Tone:
    if record.status is Status.PASS:
        return Tone.GOOD
    if record.status is Status.NOT_APPLICABLE:
        return Tone.QUIET
    return Tone.BAD if record.status.is_fault else Tone.UNSURE


def worst(records: Sequence[ScenarioRecord]) -> ScenarioRecord:
    order = (Tone.BAD, Tone.UNSURE, Tone.GOOD, Tone.QUIET)
    return min(records, key=lambda record: order.index(scenario_tone(record)))


def scenario_outcome(record: ScenarioRecord) -> str:
    """Why a scenario did not pass; empty if it did."""
    if record.status is Status.PASS:
        return ""
    where = [f"in {record.phase}"] if record.phase else []
    ending = [] if record.ending is Ending.ALIVE else [f"with {ENDINGS[record.ending]}"]
    rate = [f"{record.failures} of {record.runs} runs"] if record.runs > 1 and record.failures else []
    circumstances = ", ".join([*where, *ending, *rate])
    detail = demangle_within(record.detail)
    return f"{detail} ({circumstances})" if detail and circumstances else detail or circumstances


def control_name(control: ControlRecord) -> str:
    return control.name + (f" beside {control.beside}" if control.beside else "")


def control_outcome(control: ControlRecord) -> str:
    errors = [finding for finding in control.findings if finding.severity is Severity.ERROR]
    if control.as_stated:
        phase = next((each.phase for each in errors if each.rule == control.expected), None)
        return f"failed with {control.expected}" + (f" in {phase}" if phase else "")
    if control.verdict is Verdict.FAIL:
        seen = some(each.rule + (f" in {each.phase}" if each.phase else "") for each in errors) or "another rule"
        return f"failed with {seen}, but should fail with {control.expected}"
    return f"{'passed' if control.verdict is Verdict.PASS else 'did not run'}, but should fail with {control.expected}"
