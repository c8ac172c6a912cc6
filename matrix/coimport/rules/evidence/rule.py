"""The shape of a rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from coimport.model.attempts import Attempt
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding
from coimport.model.scenarios import Scenario
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.scan.process import Process
from coimport.scan.wheel_file import WheelFile


class Stage(Enum):
    """When a rule is asked about a failure."""

    SHARED_STATE = auto()  # first: what two packages share
    TRACED = auto()  # it reads `Case.traced`, which costs one more run
    MECHANISM = auto()  # how a process dies. In a clash that is less use than what clashes, so there it comes last


class Merge(Enum):
    """When two findings of one rule have one cause."""

    SAME_FIRST_CULPRIT = auto()
    ANY_CULPRIT_IN_COMMON = auto()  # neither side is more at fault, and either may be named first
    SAME_WORDS = auto()


def _nothing(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Rule:
    """The words are for `coimport explain`. Everything after them is optional."""

    name: str
    summary: str
    mechanism: str
    example: str
    today: str
    maintainers: str
    in_files: Callable[[Inventory], Iterable[Finding]] = _nothing
    in_wheel: Callable[[WheelFile], Iterable[Finding]] = _nothing  # what one wheel's bytes prove against its tags
    hazards: Callable[[Process], Iterable[Finding]] = _nothing
    links: Callable[[Process], Iterable[tuple[str, str]]] = _nothing  # pairs of distributions worth running alone
    in_imports: Callable[[Seen], Iterable[Finding]] = _nothing  # in the runs of each package alone
    provokes: Callable[[Seen], Iterable[Scenario]] = _nothing  # from those runs: scenarios that make its fault show
    notices: Callable[[Scenario, Seen], Iterable[Attempt]] = _nothing  # its fault in a run that ended cleanly
    explain: Callable[[Case], Iterable[Cause]] = _nothing
    stage: Stage = Stage.SHARED_STATE
    rank: int = 500  # within a stage, the lowest is asked first
    hazard_rank: int = 500  # among hazards in the bytes, the lowest is told first
    merge: Merge = Merge.SAME_FIRST_CULPRIT
    stems_from: str = ""  # the rule whose hazard in the bytes lies behind this one's fault
    needs_no_failure: bool = False  # its hazards keep their severity, though no process failed

    @property
    def sections(self) -> dict[str, str]:
        return {"Example": self.example, "Workaround": self.today, "Upstream fix": self.maintainers}
