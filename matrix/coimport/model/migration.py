"""Brings a file that an earlier release saved to today's shape. What it lacks takes the field's default."""

from typing import Any

_NULL_BEFORE_THE_LEDGER = ("ledger", "no_isolate")  # 0.2 saved these as null for a cell that 0.1 had run


def migrated(document: Any) -> Any:
    """Take a plan, a cell's evidence or a result, as JSON."""
    if not isinstance(document, dict):
        return document
    current = {key: value for key, value in document.items() if value is not None or key not in _NULL_BEFORE_THE_LEDGER}
    if isinstance(current.get("cells"), list):
        current["cells"] = [migrated(cell) for cell in current["cells"]]
    return current
