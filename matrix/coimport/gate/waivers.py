"""Applies a project's waivers to findings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name

from coimport.model.config import Waiver
from coimport.model.findings import Finding, Severity


def apply_waivers(findings: Iterable[Finding], waivers: Sequence[Waiver]) -> tuple[Finding, ...]:
    """A waived finding stays, as a warning that carries the reason."""
    return tuple(_waived(finding, waivers) for finding in findings)


def without_waiver(finding: Finding) -> Finding:
    """A finding whose waiver no longer holds counts as an error, since its first severity is not kept."""
    return finding if finding.waived is None else replace(finding, severity=Severity.ERROR, waived=None)


def unused_waivers(findings: Iterable[Finding], waivers: Sequence[Waiver]) -> list[Finding]:
    findings = tuple(findings)
    return [
        Finding(
            "unused-waiver",
            Severity.WARNING,
            f"The waiver of {waiver.rule} for {waiver.culprit} matches no finding.",
            maintainers="remove it from `waivers`, or correct its rule or culprit",
            reproduce="coimport run --all",
        )
        for waiver in waivers
        if not any(covers(waiver, finding) for finding in findings)
    ]


def covers(waiver: Waiver, finding: Finding) -> bool:
    pattern = waiver.culprit
    return waiver.rule == finding.rule and any(
        fnmatchcase(canonicalize_name(culprit.distribution), canonicalize_name(pattern))
        or fnmatchcase(culprit.file, pattern)
        or fnmatchcase(culprit.file.rpartition("/")[2], pattern)
        for culprit in finding.culprits
    )


def _waived(finding: Finding, waivers: Sequence[Waiver]) -> Finding:
    waiver = next((waiver for waiver in waivers if covers(waiver, finding)), None)
    return replace(finding, severity=Severity.WARNING, waived=waiver.reason) if waiver else finding
