"""Applies a project's waivers to findings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from coimport.model.config import Waiver
from coimport.model.findings import Culprit, Finding, Severity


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
    return waiver.rule == finding.rule and any(_names(waiver.culprit, culprit) for culprit in finding.culprits)


def _names(pattern: str, culprit: Culprit) -> bool:
    """Match a culprit by its distribution, its path or its file's name."""
    return (
        fnmatchcase(canonicalize_name(culprit.distribution), canonicalize_name(pattern))
        or fnmatchcase(culprit.file, pattern)
        or fnmatchcase(culprit.file.rpartition("/")[2], pattern)
    )


def _waived(finding: Finding, waivers: Sequence[Waiver]) -> Finding:
    for waiver in waivers:
        if covers(waiver, finding):
            return replace(finding, severity=Severity.WARNING, waived=waiver.reason)
    return finding
