"""The two ways in which the gate blocks: an error for what is wrong, and a gap for what is lacking."""

from collections.abc import Iterable

from coimport.model.findings import Culprit, Finding, Gap, Severity

Objection = Finding | Gap


def wrong(rule: str, message: str, today: str, file: str = "") -> Finding:
    distribution = file.rpartition("/")[2].partition("-")[0].replace("_", "-").lower()
    return Finding(rule, Severity.ERROR, message, (Culprit(distribution, file),) if file else (), today=today)


def inconsistent(message: str) -> Finding:
    return wrong("inconsistent-evidence", message, "run the cell again into an empty folder")


def findings_and_gaps(objections: Iterable[Objection]) -> tuple[list[Finding], list[Gap]]:
    findings, gaps = [], []
    for objection in objections:
        if isinstance(objection, Finding):
            findings.append(objection)
        else:
            gaps.append(objection)
    return findings, gaps
