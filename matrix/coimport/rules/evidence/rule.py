"""The shape of a rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from coimport.model.binaries import Inventory
from coimport.model.findings import Finding
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.scan.process import Process


def _nothing(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Rule:
    """The words are for `coimport explain`. A rule that the gate or a build applies has only those."""

    name: str
    summary: str
    mechanism: str
    example: str
    today: str
    maintainers: str
    in_files: Callable[[Inventory], Iterable[Finding]] = _nothing
    hazards: Callable[[Process], Iterable[Finding]] = _nothing
    links: Callable[[Process], Iterable[tuple[str, str]]] = _nothing  # pairs of distributions worth running alone
    in_imports: Callable[[Seen], Iterable[Finding]] = _nothing  # in the runs of each package alone
    explain: Callable[[Case], Iterable[Cause]] = _nothing

    @property
    def sections(self) -> dict[str, str]:
        return {"Example": self.example, "Workaround": self.today, "Upstream fix": self.maintainers}
