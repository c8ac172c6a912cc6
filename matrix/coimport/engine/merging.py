"""One finding per root cause."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from coimport.engine.diagnosis import UNEXPLAINED
from coimport.model.findings import Culprit, Finding, Severity, ranked

if TYPE_CHECKING:
    from coimport.engine.examination import Conclusion

# Neither side is more at fault, and either may be named first.
_MUTUAL = (
    "shared-internals",
    "type-registered-twice",
    "name-registered-twice",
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


def join_hazards(seen: Sequence[Finding], hazards: Iterable[Finding], conclusion: "Conclusion") -> tuple[Finding, ...]:
    """A hazard that bit is told once, as what was seen. One that did not bite is a warning.

    What a live process showed ranks above what the bytes show, and a hazard in files that were loaded above the rest.
    """
    settled = [(each.rule, each.culprits) for each in seen]
    settled += [(cause.rule, cause.culprits) for each in conclusion.diagnoses for cause in each.proof.cleared]
    loaded = {path for outcome in conclusion.outcomes for path in outcome.attempt.loaded}
    certain, warnings = [], []
    for hazard in hazards:
        if hazard.rule in _CERTAIN_FROM_BYTES:
            certain.append(hazard)
        elif not any(_came_from(*each, hazard) for each in settled):
            warnings.append(replace(hazard, severity=Severity.WARNING))
    warnings.sort(key=lambda hazard: not any(culprit.file in loaded for culprit in hazard.culprits))
    return ranked([*certain, *seen, *warnings])


def _same_cause(known: Finding, other: Finding) -> bool:
    if known.severity is not other.severity or known.waived != other.waived:
        return False
    # Where the cause is unknown, or waived, a failure beside another partner may be another fault.
    if (other.rule == UNEXPLAINED or other.waived is not None) and _packages(known) != _packages(other):
        return False
    if other.rule == "process-state-changed":
        return other.message == known.message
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


def _came_from(rule: str, culprits: Sequence[Culprit], hazard: Finding) -> bool:
    owners = {culprit.distribution for culprit in culprits}
    return hazard.rule in (rule, _HAZARD.get(rule)) and any(each.distribution in owners for each in hazard.culprits)


def _packages(finding: Finding) -> set[str]:
    return {module.partition(".")[0] for module in finding.order or ()}
