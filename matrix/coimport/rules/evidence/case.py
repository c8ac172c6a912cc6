"""Everything known about one failure, and what a cause has to say about it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

from coimport.model.binaries import Binary, Inventory
from coimport.model.findings import Culprit
from coimport.model.scenarios import Attempt, Phase, Scenario, Status


@dataclass(frozen=True)
class Case:
    scenario: Scenario  # the smallest that still fails
    attempt: Attempt
    inventory: Inventory
    failures: int = 1
    runs: int = 1
    alone: Mapping[str, Attempt] = field(default_factory=dict)  # empty for what fails alone
    reverse: Attempt | None = None
    released: Attempt | None = None
    traced: Attempt | None = None
    separated: Attempt | None = None
    without_preload: Attempt | None = None

    @property
    def is_clash(self) -> bool:
        return bool(self.alone)

    @property
    def at_shutdown(self) -> bool:
        return self.attempt.phase in (Phase.FINALIZE, Phase.UNLOAD)

    @functools.cached_property
    def binaries(self) -> Mapping[str, Binary]:
        return {binary.path: binary for binary in self.inventory.binaries}

    @functools.cached_property
    def loaded(self) -> tuple[Binary, ...]:
        """The binaries in the process, with the one that was loading."""
        paths = dict.fromkeys((*self.attempt.loaded, self.attempt.extension or ""))
        return tuple(self.binaries[path] for path in paths if path in self.binaries)


@dataclass(frozen=True)
class Cause:
    """`proven` means that the evidence shows this cause at work, and not merely that it is present."""

    rule: str
    message: str
    culprits: tuple[Culprit, ...]
    mechanism: str
    today: str
    maintainers: str
    proven: bool = True


def passed(attempt: Attempt | None) -> bool:
    return attempt is not None and attempt.status is Status.PASS
