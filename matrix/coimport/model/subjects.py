"""A wheel to test, wherever it came from."""

from dataclasses import dataclass
from pathlib import Path

from coimport.model.binaries import Inventory
from coimport.model.findings import Finding


@dataclass(frozen=True)
class SubjectWheel:
    wheel: Path
    distribution: str
    inventory: Inventory
    modules: tuple[str, ...]  # the import names of its native modules
    findings: tuple[Finding, ...]  # what building or reading it showed
    log: str  # its build's whole output; empty for a wheel that was built elsewhere
