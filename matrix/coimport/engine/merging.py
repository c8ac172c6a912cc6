"""One finding per root cause."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from coimport.engine.conclusion import Conclusion
from coimport.engine.diagnosis import Diagnosis
from coimport.engine.unknown import UNEXPLAINED
from coimport.model.binaries import Inventory
from coimport.model.findings import Culprit, Finding, Severity, ranked
from coimport.rules import all_rules, read_rule
from coimport.rules.evidence.rule import Merge

_MOST_OBSERVATIONS = 8


def merge_causes(findings: Iterable[Finding]) -> list[Finding]:
    merged: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: finding.rule == UNEXPLAINED):
        for index, known in enumerate(merged):
            if _same_cause(known, finding):
                merged[index] = _joined(known, finding)
                break
        else:
            merged.append(finding)
    return merged


def join_hazards(seen: Sequence[Finding], hazards: Iterable[Finding], conclusion: Conclusion) -> tuple[Finding, ...]:
    """Add the hazards in the bytes. One that bit is told once, as what was seen. One that did not is a warning.

    What a live process showed ranks above what the bytes show, and a hazard in files that were loaded above the rest.
    """
    settled = [(finding.rule, finding.culprits) for finding in seen]
    for diagnosis in conclusion.diagnoses:
        settled += [(cause.rule, cause.culprits) for cause in diagnosis.proof.cleared]
    loaded: set[str] = set()
    for outcome in conclusion.outcomes:
        loaded.update(outcome.attempt.loaded)
    certain, warnings = [], []
    for hazard in hazards:
        if read_rule(hazard.rule).needs_no_failure:
            certain.append(hazard)
        elif not any(_came_from(rule, culprits, hazard) for rule, culprits in settled):
            warnings.append(replace(hazard, severity=Severity.WARNING))
    warnings.sort(key=lambda hazard: not any(culprit.file in loaded for culprit in hazard.culprits))
    return ranked([*certain, *seen, *warnings])


def beside_certain_faults(diagnosis: Diagnosis) -> tuple[Finding, ...]:
    """Add to a command's finding the faults in the bytes of what it used. They come first only if it points at them."""
    finding, case = diagnosis.finding, diagnosis.failure.case
    attempt = case.attempt
    used = {*attempt.loaded, *attempt.origins.values(), *attempt.failed_loads}
    places = {*attempt.python_files[:1], *(culprit.file for culprit in finding.culprits)}
    before, after = [], []
    for fault in _certain_faults(case.inventory):
        shared = _files_in_common(fault.culprits, case.inventory)
        if not shared & used:
            continue
        package = fault.culprits[0].file.partition("/")[0].partition(".")[0]
        is_named = re.search(rf"\b{re.escape(package)}\b", attempt.error_text)
        if not diagnosis.proof.cause and (shared & places or is_named):
            before.append(fault)
        else:
            after.append(replace(fault, severity=Severity.WARNING))
    return *before, finding, *after


def _certain_faults(inventory: Inventory) -> list[Finding]:
    faults = []
    for rule in all_rules():
        if rule.needs_no_failure:
            faults += [fault for fault in rule.in_files(inventory) if fault.severity is Severity.ERROR]
    return faults


def _files_in_common(culprits: Sequence[Culprit], inventory: Inventory) -> set[str]:
    owners = {culprit.distribution for culprit in culprits}
    files = [set(distribution.files) for distribution in inventory.distributions if distribution.name in owners]
    return set.intersection(*files)


def _same_cause(known: Finding, other: Finding) -> bool:
    if known.severity is not other.severity or known.waived != other.waived:
        return False
    # Where the cause is unknown, or waived, a failure beside another partner may be another fault.
    if (other.rule == UNEXPLAINED or other.waived is not None) and _packages(known) != _packages(other):
        return False
    if other.rule == UNEXPLAINED and len(known.order or ()) > 1 and set(known.order or ()) == set(other.order or ()):
        return True
    if known.rule != other.rule:
        return False
    match read_rule(known.rule).merge:
        case Merge.SAME_WORDS:
            return other.message == known.message
        case Merge.ANY_CULPRIT_IN_COMMON:
            return bool(set(known.culprits) & set(other.culprits))
    return known.culprits[:1] == other.culprits[:1]


def _joined(known: Finding, other: Finding) -> Finding:
    told = {row.what for row in known.observations}
    rows = [*known.observations, *(row for row in other.observations if row.failed and row.what not in told)]
    rows.sort(key=lambda row: not row.failed)
    culprits = list(known.culprits)
    if known.rule == other.rule:
        culprits += other.culprits
        if read_rule(known.rule).merge is Merge.ANY_CULPRIT_IN_COMMON:
            culprits.sort(key=lambda culprit: culprit not in known.culprits or culprit not in other.culprits)
    return replace(known, culprits=tuple(culprits), observations=tuple(rows[:_MOST_OBSERVATIONS]))


def _came_from(rule: str, culprits: Sequence[Culprit], hazard: Finding) -> bool:
    if hazard.rule not in (rule, read_rule(rule).stems_from):
        return False
    owners = {culprit.distribution for culprit in culprits}
    return any(culprit.distribution in owners for culprit in hazard.culprits)


def _packages(finding: Finding) -> set[str]:
    return {module.partition(".")[0] for module in finding.order or ()}
