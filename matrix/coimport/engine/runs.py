"""Starts scenarios through a runner, and keeps every run in a log that only grows."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from coimport.engine.comparison import Baselines
from coimport.engine.overlap import Overlaps
from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.binaries import Inventory
from coimport.model.config import Config
from coimport.model.scenarios import SEEDS, Scenario
from coimport.rules.evidence.case import Seen
from coimport.support import progress
from coimport.support.parallel import parallel_map
from coimport.support.words import count, some

_MOST_EXTRA_SECONDS = 60.0


class Runner(Protocol):
    """All that the engine needs of the world. `Prober` is one."""

    jobs: int
    timeout: float | None
    preload: tuple[Path, ...]

    def run(self, scenario: Scenario, timeout: float | None = None) -> Attempt: ...

    def locate(self, library: str) -> Path: ...


@dataclass(frozen=True)
class Outcome:
    """Every run of one scenario."""

    scenario: Scenario
    attempts: tuple[Attempt, ...]

    @property
    def attempt(self) -> Attempt:
        """The first that failed, or else the first that could not be judged, or else the first."""
        for run in self.attempts:
            if run.status.is_fault:
                return run
        for run in self.attempts:
            if run.status is not Status.PASS:
                return run
        return self.attempts[0]

    @property
    def failures(self) -> int:
        return sum(1 for run in self.attempts if run.status.is_fault)

    @property
    def passed(self) -> bool:
        return self.attempt.status is Status.PASS

    @property
    def failed(self) -> bool:
        return self.failures > 0

    @property
    def always_failed(self) -> bool:
        return self.failures == len(self.attempts)


@dataclass(frozen=True)
class Slow:
    """A run that was still at work at its deadline, and the longer deadline that its scenario has had since."""

    attempt: Attempt
    deadline: float


@dataclass
class Outlook:
    """How many more runs the diagnosis in hand is likely to take. It is 0 where nothing is known."""

    runs_left: int = 0

    def take_one(self) -> str:
        """Count a run, and return what to add to its announcement."""
        if not self.runs_left:
            return ""
        words = f" (about {count(self.runs_left, 'run')} left)"
        self.runs_left = max(self.runs_left - 1, 1)
        return words


@dataclass(frozen=True)
class Runs:
    """The log holds runs as they were seen. With `baselines`, each is read against the packages' runs alone."""

    runner: Runner
    baselines: Baselines | None = None
    deadline: float = Config.timeout  # for imports, where the runner sets none
    log: dict[Scenario, list[Attempt]] = field(default_factory=dict)
    slow: dict[Scenario, Slow] = field(default_factory=dict)
    overlaps: Overlaps = field(default_factory=Overlaps)
    outlook: Outlook = field(default_factory=Outlook)

    @classmethod
    def judged(cls, runner: Runner, inventory: Inventory, release: frozenset[str] = frozenset()) -> "Runs":
        """Start a log in which a child's or a thread's failure counts, before anything has run alone."""
        return cls(runner, Baselines(Seen((), inventory, runner.locate, release)))

    def against(self, baselines: Baselines | None) -> "Runs":
        return replace(self, baselines=baselines)

    def add(self, scenario: Scenario, attempt: Attempt) -> None:
        self.log.setdefault(scenario, []).append(attempt)
        if scenario.optional and attempt.status is Status.PASS and not attempt.skipped:
            self.add(replace(scenario, optional=()), attempt)

    def outcome(self, scenario: Scenario) -> Outcome:
        attempts = self.log.get(scenario, [])
        if self.baselines:
            attempts = [self.baselines.judge(scenario, attempt) for attempt in attempts]
        return Outcome(scenario, tuple(attempts))

    def run_one(self, scenario: Scenario, times: int = 1, timeout: float | None = None) -> Outcome:
        return self.run([scenario], times, timeout)[0]

    def run(self, scenarios: Sequence[Scenario], times: int = 1, timeout: float | None = None) -> list[Outcome]:
        """Bring each scenario up to `times` runs. One that ran into its deadline is not waited for again."""
        due = []
        for turn in range(times):
            for scenario in dict.fromkeys(scenarios):
                if len(self.log.get(scenario, ())) <= turn:
                    due.append((scenario, _seeded(scenario, turn)))
        timed_out = {scenario for scenario in scenarios if any(map(_timed_out, self.log.get(scenario, ())))}

        def start(job: tuple[Scenario, Scenario]) -> Attempt | None:
            scenario, seeded = job
            if scenario in timed_out:
                return None
            progress.announce(_announcement(scenario) + self.outlook.take_one())
            attempt = self.runner.run(seeded, timeout or self._deadline(scenario))
            if _timed_out(attempt):
                timed_out.add(scenario)
            return attempt

        at_once = self._at_once(scenarios)
        attempts = parallel_map(start, due, at_once) if due else []
        did_overlap = at_once > 1 and len(due) > 1
        for (scenario, seeded), attempt in zip(due, attempts, strict=True):
            if attempt and did_overlap and self._set_aside(scenario, seeded, attempt):
                attempt = start((scenario, seeded))
            if attempt and _timed_out(attempt) and not timeout:
                self._add_with_patience(scenario, seeded, attempt)
            elif attempt:
                self.add(scenario, attempt)
        return [self.outcome(scenario) for scenario in scenarios]

    def until_failure(self, scenario: Scenario, times: int, timeout: float | None = None) -> Outcome:
        for turn in [*range(1, times, self._at_once([scenario])), times]:
            outcome = self.run_one(scenario, turn, timeout)
            if not outcome.passed:
                break
        return outcome

    def usual_seconds(self, scenario: Scenario) -> float:
        """Add up what its packages took alone."""
        seconds = 0.0
        for attempt in self.baselines.alone.attempts if self.baselines else ():
            if any(step.module in scenario.order for step in attempt.steps):
                seconds += attempt.seconds
        return seconds

    def _at_once(self, scenarios: Sequence[Scenario]) -> int:
        has_side_effects = any(scenario.command for scenario in scenarios)
        return 1 if has_side_effects or self.overlaps.proved else self.runner.jobs

    def _set_aside(self, scenario: Scenario, seeded: Scenario, attempt: Attempt) -> bool:
        """Keep a run out of the log if it is shown to have failed only since others ran beside it."""
        deadline = self._deadline(scenario)
        if not deadline or not scenario.order or not self.overlaps.explain(seeded, attempt, self.runner.run, deadline):
            return False
        self.overlaps.set_aside.setdefault(scenario, []).append(attempt)
        return True

    def _deadline(self, scenario: Scenario) -> float | None:
        """Many slow imports in one process are not a hang."""
        if scenario.command:
            return None
        deadline = max(self.runner.timeout or self.deadline, 3 * self.usual_seconds(scenario))
        return max(deadline, self.slow[scenario].deadline) if scenario in self.slow else deadline

    def _add_with_patience(self, scenario: Scenario, seeded: Scenario, attempt: Attempt) -> None:
        """Give work that ran out of time longer, with nothing beside it.

        It was no hang only if the work then really takes about that long. A quick pass excuses nothing.
        """
        deadline = self._deadline(scenario)
        if not deadline or attempt.phase not in (Phase.IMPORT, Phase.EXERCISE) or scenario in self.slow:
            self.add(scenario, attempt)
            return
        longer = deadline + min(2 * deadline, _MOST_EXTRA_SECONDS)
        again = self.runner.run(seeded, longer)
        if not _timed_out(again) and again.seconds > deadline / 2:  # it may have had only half a core before
            self.slow[scenario] = Slow(attempt, longer)
        else:
            self.add(scenario, attempt)
        self.add(scenario, again)


def _seeded(scenario: Scenario, turn: int) -> Scenario:
    """Give each run but the first a new hash seed."""
    if turn == 0 or scenario.seed is not None:
        return scenario
    return replace(scenario, seed=random.choice(SEEDS))


def _timed_out(attempt: Attempt) -> bool:
    return attempt.status is Status.HANG and not attempt.is_stuck


def _announcement(scenario: Scenario) -> str:
    what = "running the command" if scenario.command else f"import {some(scenario.order, 4)}"
    if scenario.command and scenario.order:
        what += f", with {some(scenario.order, 4)} imported first"
    if scenario.is_trace:
        what += ", to trace the loader and the libraries' calls"
    return f"{what}, {scenario.experiment.title}" if scenario.experiment else what
