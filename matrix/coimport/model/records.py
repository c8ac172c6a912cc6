"""What is saved of a scenario's runs, for the gate and the reports."""

from dataclasses import dataclass, field
from enum import StrEnum

from coimport.model.attempts import Moment, Phase, Status, Step
from coimport.model.codec import ADDED
from coimport.model.programs import Program
from coimport.model.scenarios import Ending


class Excuse(StrEnum):
    """Every reason for which a process may fail in a cell that passes."""

    WAIVED = "waived"
    PEERS_OWN = "peers-own"  # a partner does the same without the release
    PEERS_UNUSED_MODULE = "peers-unused-module"  # a partner's module that its package does not load
    NEEDS_A_SIBLING = "needs-a-sibling"  # its import raises unless another module of its wheel came first
    ANOTHER_BUILD = "another-build"  # it passes in place of the build that its package loads
    TRIED_AS_ANOTHER_BUILD = "tried-as-another-build"  # and turned out to be none
    FOR_ANOTHER_CPU = "for-another-cpu"
    NEEDS_TKINTER = "needs-tkinter"  # which this Python lacks
    NEEDS_A_HOST = "needs-a-host"  # a library that nothing loads, and that the loader refuses by itself
    EXERCISE_NEEDS_MORE = "exercise-needs-more"  # than the wheel declares, so it runs where that is installed
    SLOW = "slow"  # it ran out of time, and took about as long when it was given more
    ONE_AT_A_TIME = "one-at-a-time"  # its import raises while another process has imported it, and only then
    ON_PURPOSE = "on-purpose"  # the tests end a child that never loaded the wheel, with or without the partners


@dataclass(frozen=True)
class ScenarioRecord:
    """A scenario's repeats, as saved. The rest describes the first failure, or else the first run."""

    order: tuple[str, ...]
    ending: Ending
    status: Status
    runs: int
    failures: int
    phase: Phase | None = None
    detail: str = ""
    exercised: tuple[str, ...] = ()
    unload: str | None = None
    subject: str | None = None
    steps: tuple[Step, ...] = ()
    timeline: tuple[Moment, ...] = ()
    program: Program | None = field(default=None, metadata=ADDED)  # the promised one that this was run for
    rule: str = field(default="", metadata=ADDED)  # of the finding that explains its failures
    excuse: Excuse | None = field(default=None, metadata=ADDED)
    let_off: int = field(default=0, metadata=ADDED)  # runs that count as passes, since their one fault is excused
    seed: int | None = field(default=None, metadata=ADDED)  # PYTHONHASHSEED in its first failure
