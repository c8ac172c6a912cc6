"""Applies a project's waivers to findings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from coimport.model.config import Waiver
from coimport.model.findings import Finding, Severity
from coimport.support.words import some

_NOT_WAIVED = " No waiver names "


def apply_waivers(findings: Iterable[Finding], waivers: Sequence[Waiver]) -> tuple[Finding, ...]:
    """Turn each finding that is waived into a warning that carries the reason."""
    return tuple(_waived(finding, waivers) for finding in findings)


def without_waiver(finding: Finding) -> Finding:
    """Turn a waived finding into an error, since its first severity is not kept."""
    return finding if finding.waived is None else replace(finding, severity=Severity.ERROR, waived=None)


def unused_waivers(findings: Iterable[Finding], waivers: Sequence[Waiver]) -> list[Finding]:
    findings = tuple(findings)
    warnings = []
    for waiver in waivers:
        if not any(covers(waiver, finding) for finding in findings):
            message = f"The waiver of {waiver.rule} for {waiver.culprit} matches no finding."
            advice = "remove it from `waivers`, or correct its rule or culprit"
            warnings.append(
                Finding("unused-waiver", Severity.WARNING, message, maintainers=advice, reproduce="coimport run --all")
            )
    return warnings


def covers(waiver: Waiver, finding: Finding) -> bool:
    """Say whether it accepts the finding, or one of the files that the finding stands for."""
    if waiver.rule != finding.rule:
        return False
    files = [*(culprit.file for culprit in finding.culprits), *finding.files]
    return _names_a_distribution(waiver, finding) or any(_names_the_file(waiver, file) for file in files)


def _names_a_distribution(waiver: Waiver, finding: Finding) -> bool:
    pattern = canonicalize_name(waiver.culprit)
    return any(fnmatchcase(canonicalize_name(culprit.distribution), pattern) for culprit in finding.culprits)


def _names_the_file(waiver: Waiver, path: str) -> bool:
    return fnmatchcase(path, waiver.culprit) or fnmatchcase(path.rpartition("/")[2], waiver.culprit)


def _waived(finding: Finding, waivers: Sequence[Waiver]) -> Finding:
    matching = [waiver for waiver in waivers if covers(waiver, finding)]
    if not matching:
        return finding
    message = finding.message.partition(_NOT_WAIVED)[0]  # the gate weighs a finding again
    if not any(_names_a_distribution(waiver, finding) for waiver in matching):
        left = [file for file in finding.files if not any(_names_the_file(waiver, file) for waiver in matching)]
        if left:
            return replace(finding, message=f"{message}{_NOT_WAIVED}{some(left)}.")
    return replace(finding, message=message, severity=Severity.WARNING, waived=matching[0].reason)
