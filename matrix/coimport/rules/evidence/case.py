"""Everything known about one failure, and what a rule has to say about it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coimport.isolation.rewriting import Rewrite
from coimport.model.binaries import Binary, Inventory
from coimport.model.findings import Culprit
from coimport.model.scenarios import Attempt, Experiment, Phase, Scenario
from coimport.scan.process import Process, process_of


@dataclass(frozen=True)
class Seen:
    """Runs that passed or failed, with the files behind them."""

    attempts: Sequence[Attempt]
    inventory: Inventory
    locate: Callable[[str], Path]

    @functools.cached_property
    def binaries(self) -> Mapping[str, Binary]:
        return {binary.path: binary for binary in self.inventory.binaries}

    @functools.cached_property
    def loaded(self) -> tuple[Binary, ...]:
        """In the order of loading, with any that was loading when the process failed."""
        paths = dict.fromkeys(path for each in self.attempts for path in (*each.loaded, each.extension or ""))
        return tuple(self.binaries[path] for path in paths if path in self.binaries)

    @functools.cached_property
    def process(self) -> Process:
        return process_of(self.inventory)

    def read(self, path: str) -> bytes:
        return self.locate(path).read_bytes()

    def are_related(self, one: str, other: str) -> bool:
        return self.process.are_related(one, other)


@dataclass(frozen=True)
class Case(Seen):
    """`scenario` is the smallest that still fails. `trace` runs it again, to read bindings and translators."""

    scenario: Scenario = field(kw_only=True)
    trace: Callable[[], Attempt] = field(kw_only=True)
    reverse: Attempt | None = field(default=None, kw_only=True)

    @property
    def attempt(self) -> Attempt:
        return self.attempts[0]

    @property
    def at_shutdown(self) -> bool:
        return self.attempt.phase in (Phase.FINALIZE, Phase.UNLOAD)

    @functools.cached_property
    def traced(self) -> Attempt:
        return self.trace()


@dataclass(frozen=True)
class Cause:
    """It is told only if it `is_certain`, or if the scenario passes under one of its experiments."""

    rule: str
    message: str
    culprits: tuple[Culprit, ...]
    mechanism: str
    today: str
    maintainers: str
    experiments: Callable[[], Sequence[Experiment]] = tuple  # made on demand, since some rewrite a binary
    is_certain: bool = False  # a stack or a log admits no other reading
    is_likely: bool = False  # the failure touches it, so it is tried first
    hazard: str = ""  # how to name it as a mere suspect
    repairs: tuple[Callable[[], Rewrite], ...] = ()
    other_packages: tuple[str, ...] = ()  # besides the culprits', those of which another release may cure it
