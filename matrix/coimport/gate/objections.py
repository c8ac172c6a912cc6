"""The two ways in which the gate blocks: an error for what is wrong, and a gap for what is lacking."""

from coimport.model.findings import Culprit, Finding, Gap, Severity

Objection = Finding | Gap


def wrong(rule: str, message: str, today: str, file: str = "") -> Finding:
    distribution = file.rpartition("/")[2].partition("-")[0].replace("_", "-").lower()
    return Finding(rule, Severity.ERROR, message, (Culprit(distribution, file),) if file else (), today=today)


def inconsistent(message: str) -> Finding:
    return wrong("inconsistent-evidence", message, "run the cell again into an empty folder")
