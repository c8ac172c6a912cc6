"""Everything known about one failure, and what a rule has to say about it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coimport.isolation.rewriting import Rewrite
from coimport.model.attempts import Attempt, Phase
from coimport.model.binaries import Binary, Inventory
from coimport.model.findings import Culprit
from coimport.model.scenarios import Experiment, Scenario
from coimport.rules.evidence.frames import culprits_of, places_of
from coimport.scan.process import Process, process_of


@dataclass(frozen=True)
class Seen:
    """Runs that passed or failed, with the files behind them."""

    attempts: Sequence[Attempt]
    inventory: Inventory
    locate: Callable[[str], Path]
    release: frozenset[str] = frozenset()  # the distributions that are being released
    alone: Sequence[Attempt] = ()  # the runs of each package on its own, where these are compared with them

    @functools.cached_property
    def binaries(self) -> Mapping[str, Binary]:
        return {binary.path: binary for binary in self.inventory.binaries}

    @functools.cached_property
    def loaded(self) -> tuple[Binary, ...]:
        """List the binaries in the order of loading, with any that was loading when the process failed."""
        paths: list[str] = []
        for attempt in self.attempts:
            paths += [*attempt.loaded, attempt.extension or ""]
        return tuple(self.binaries[path] for path in dict.fromkeys(paths) if path in self.binaries)

    @functools.cached_property
    def process(self) -> Process:
        return process_of(self.inventory)

    def of(self, *attempts: Attempt) -> "Seen":
        """Return other runs of the same files, to compare with these, without reading the files again."""
        seen = Seen(attempts, self.inventory, self.locate, self.release, self.attempts)
        vars(seen).update(binaries=self.binaries, process=self.process)
        return seen

    def read(self, path: str) -> bytes:
        return self.locate(path).read_bytes()

    def are_related(self, one: str, other: str) -> bool:
        return self.process.are_related(one, other)


@dataclass(frozen=True)
class Case(Seen):
    """`scenario` is the smallest that still fails. `trace` runs it again, to read bindings and translators."""

    scenario: Scenario = field(kw_only=True)
    trace: Callable[[], Attempt] = field(kw_only=True)
    watch: Callable[[str], Attempt] | None = field(default=None, kw_only=True)  # the same, with one instrument
    reverse: Attempt | None = field(default=None, kw_only=True)

    @property
    def attempt(self) -> Attempt:
        return self.attempts[0]

    @property
    def at_shutdown(self) -> bool:
        return self.attempt.phase in (Phase.FINALIZE, Phase.UNLOAD)

    @property
    def victims(self) -> tuple[Culprit, ...]:
        """List the files that it failed in. A command's own code may follow any import, so that one is no victim."""
        if self.scenario.command and not self.attempt.module:
            return places_of(self.attempt, self.inventory)
        return culprits_of(self.attempt, self.inventory)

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
    control: Experiment | None = None  # it has their side effects but leaves the hazard, and so must still fail
    is_certain: bool = False  # a stack or a log admits no other reading
    is_likely: bool = False  # the failure touches it, so it is tried first
    hazard: str = ""  # how to name it as a mere suspect
    workarounds: tuple[Experiment, ...] = ()  # for --fix, narrowest first, if the experiments would change too much
    repairs: tuple[Callable[[], Rewrite], ...] = ()
    other_packages: tuple[str, ...] = ()  # besides the culprits', those of which another release may cure it
