"""The shape of an instrument: what to set up before a run, and how to read the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from coimport.hosts.base import Host
from coimport.model.attempts import Attempt
from coimport.model.scenarios import Scenario

if TYPE_CHECKING:
    from coimport.probe.log import Log

Reading = TypeVar("Reading")


class Use(Enum):
    """When an instrument is on, besides in the scenarios that name it."""

    ON_REQUEST = auto()
    IN_A_TRACE = auto()  # the one extra run of a failure that rules share: see `Case.traced`
    ALWAYS = auto()  # but for the user's own run of a command


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    host: Host
    folder: Path  # the run's own, for what the instrument writes
    shorten: Callable[[str], str]  # spells a path from the process as the inventory does


@dataclass(frozen=True)
class Setup:
    variables: Mapping[str, str] = field(default_factory=dict)  # the probe's children do not inherit them
    libraries: tuple[Path, ...] = ()  # to preload after the recorder, where the host can
    code: str = ""  # runs in the process once its imports are done, with `watcher` bound
    early_code: str = ""  # the same, before the first import


def _unchanged(attempt: Attempt, _reading: object) -> Attempt:
    return attempt


def _never(_attempt: Attempt, _reading: object) -> bool:
    return False


@dataclass(frozen=True)
class Instrument(Generic[Reading]):
    name: str
    use: Use
    set_up: Callable[[Run], Setup]
    read: Callable[[Run, Sequence["Log"]], Reading]
    judge: Callable[[Attempt, Reading], Attempt] = _unchanged  # for a reading that makes a clean run a failure
    action: str = ""  # if it does more than watch: what, as it reads after "import a, b, then"
    may_have_interfered: Callable[[Attempt, Reading], bool] = _never  # then a gentle run gives the verdict

    def reading(self, attempt: Attempt) -> Reading | None:
        """Return what it read in that run, if it was on."""
        return cast("Reading | None", attempt.readings.get(self.name))
