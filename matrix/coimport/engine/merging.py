"""One finding per root cause."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from coimport.engine.diagnosis import UNEXPLAINED
from coimport.model.findings import Finding, Severity, ranked

# Neither side is more at fault, and either may be named first.
_MUTUAL = (
    "shared-internals",
    "type-registered-twice",
    "library-name-clash",
    "shared-swig-table",
    "two-openmp-runtimes",
)
# What was seen, and the hazard in the bytes that it came from.
_HAZARD = {
    "type-registered-twice": "shared-internals",
    "exception-translator": "shared-internals",
    "symbol-captured": "leaked-cxx-runtime",
}
# No process needs to fail for these to be so.
_CERTAIN_FROM_BYTES = ("file-collision",)
_MAX_OBSERVATIONS = 8


def merge_causes(findings: Iterable[Finding]) -> list[Finding]:
    merged: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: finding.rule == UNEXPLAINED):
        index = next((index for index, known in enumerate(merged) if _same_cause(known, finding)), None)
        if index is None:
            merged.append(finding)
        else:
            merged[index] = _joined(merged[index], finding)
    return merged


def join_hazards(seen: Sequence[Finding], hazards: Iterable[Finding]) -> tuple[Finding, ...]:
    """A hazard that bit is told once, as what was seen. One that did not bite is a warning."""
    certain, warnings = [], []
    for hazard in hazards:
        if hazard.rule in _CERTAIN_FROM_BYTES:
            certain.append(hazard)
        elif not any(_came_from(finding, hazard) for finding in seen):
            warnings.append(replace(hazard, severity=Severity.WARNING))
    return ranked([*certain, *seen, *warnings])


def _same_cause(known: Finding, other: Finding) -> bool:
    if known.severity is not other.severity:
        return False
    if other.rule == UNEXPLAINED and len(known.order or ()) > 1 and set(known.order or ()) == set(other.order or ()):
        return True
    if known.rule != other.rule:
        return False
    if known.rule in _MUTUAL:
        return bool(set(known.culprits) & set(other.culprits))
    return known.culprits[:1] == other.culprits[:1]


def _joined(known: Finding, other: Finding) -> Finding:
    told = {observation.what for observation in known.observations}
    failed = [each for each in other.observations if each.failed and each.what not in told]
    observations = sorted([*known.observations, *failed], key=lambda each: not each.failed)
    culprits = known.culprits
    if known.rule == other.rule:  # a file that is in every failing pair is the likeliest
        common = [culprit for culprit in known.culprits if culprit in other.culprits]
        culprits = (*(common if known.rule in _MUTUAL else ()), *known.culprits, *other.culprits)
    return replace(known, culprits=culprits, observations=tuple(observations[:_MAX_OBSERVATIONS]))


def _came_from(finding: Finding, hazard: Finding) -> bool:
    owners = {culprit.distribution for culprit in finding.culprits}
    related = hazard.rule in (finding.rule, _HAZARD.get(finding.rule))
    return related and any(culprit.distribution in owners for culprit in hazard.culprits)
