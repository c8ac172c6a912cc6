"""Starts scenarios through a runner, and keeps every run in a log that only grows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from coimport.engine.comparison import Baselines
from coimport.model.config import Config
from coimport.model.scenarios import Attempt, Phase, Scenario, Status
from coimport.support import progress
from coimport.support.parallel import parallel_map
from coimport.support.words import some

_MOST_EXTRA_SECONDS = 60.0
_PASSES_AFTER_A_TIMEOUT = 3


class Runner(Protocol):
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
        return min(self.attempts, key=lambda each: (not each.status.is_fault, each.status is Status.PASS))

    @property
    def failures(self) -> int:
        return sum(each.status.is_fault for each in self.attempts)

    @property
    def passed(self) -> bool:
        return self.attempt.status is Status.PASS

    @property
    def failed(self) -> bool:
        return self.failures > 0


@dataclass(frozen=True)
class Runs:
    """The log holds runs as they were seen. With `baselines`, each is read against the packages' runs alone."""

    runner: Runner
    baselines: Baselines | None = None
    deadline: float = Config.timeout  # for imports, where the runner sets none
    log: dict[Scenario, list[Attempt]] = field(default_factory=dict)
    slow: dict[Scenario, float] = field(default_factory=dict)  # those that needed a longer deadline

    def against(self, baselines: Baselines) -> "Runs":
        return replace(self, baselines=baselines)

    def add(self, scenario: Scenario, attempt: Attempt) -> None:
        self.log.setdefault(scenario, []).append(attempt)
        if scenario.optional and attempt.status is Status.PASS and not attempt.skipped:
            self.add(replace(scenario, optional=()), attempt)

    def outcome(self, scenario: Scenario) -> Outcome:
        seen = self.log.get(scenario, ())
        return Outcome(scenario, tuple(self.baselines.judge(scenario, e) if self.baselines else e for e in seen))

    def run(self, scenarios: Sequence[Scenario], times: int = 1, timeout: float | None = None) -> list[Outcome]:
        """Brings each scenario up to `times` runs. One that ran into its deadline is not waited for again."""
        turns = ((turn, scenario) for turn in range(times) for scenario in dict.fromkeys(scenarios))
        due = [scenario for turn, scenario in turns if len(self.log.get(scenario, ())) <= turn]
        timed_out = {each for each in due if any(map(_timed_out, self.log.get(each, ())))}

        def start(scenario: Scenario) -> Attempt | None:
            if scenario in timed_out:
                return None
            progress.announce(_announcement(scenario))
            attempt = self.runner.run(scenario, timeout or self._deadline(scenario))
            if _timed_out(attempt):
                timed_out.add(scenario)
            return attempt

        jobs = 1 if any(each.command for each in due) else self.runner.jobs  # a command may have side effects
        for scenario, attempt in zip(due, parallel_map(start, due, jobs), strict=True):
            if attempt and attempt.status is not Status.PASS and not timeout:
                attempt = self._with_patience(scenario, attempt)
            if attempt:
                self.add(scenario, attempt)
        return [self.outcome(scenario) for scenario in scenarios]

    def until_failure(self, scenario: Scenario, times: int, timeout: float | None = None) -> Outcome:
        for turn in self._turns(scenario, times):
            (outcome,) = self.run([scenario], turn, timeout)
            if not outcome.passed:
                break
        return outcome

    def usual_seconds(self, scenario: Scenario) -> float:
        members, baselines = set(scenario.order), self.baselines.attempts if self.baselines else ()
        return sum(each.seconds for each in baselines if any(step.module in members for step in each.steps))

    def _turns(self, scenario: Scenario, times: int) -> Iterator[int]:
        yield from range(1, times, 1 if scenario.command else self.runner.jobs)
        yield times

    def _deadline(self, scenario: Scenario) -> float | None:
        """Many slow imports in one process are not a hang."""
        if scenario.command:
            return None
        return max(self.runner.timeout or self.deadline, 3 * self.usual_seconds(scenario), self.slow.get(scenario, 0))

    def _with_patience(self, scenario: Scenario, attempt: Attempt) -> Attempt:
        """Work that ran out of time may be only slow, or short of a core. It gets longer, with nothing beside it."""
        deadline = self._deadline(scenario)
        is_work = attempt.phase in (Phase.IMPORT, Phase.EXERCISE)
        if not (deadline and is_work and _timed_out(attempt)) or scenario in self.slow:
            return attempt
        longer = deadline + min(2 * deadline, _MOST_EXTRA_SECONDS)
        for _ in range(_PASSES_AFTER_A_TIMEOUT):
            again = self.runner.run(scenario, longer)
            if again.status is not Status.PASS or again.seconds > deadline:
                break
        if not _timed_out(again):
            self.slow[scenario] = longer
        return again


def _timed_out(attempt: Attempt) -> bool:
    return attempt.status is Status.HANG and not attempt.is_stuck


def _announcement(scenario: Scenario) -> str:
    what = "running the command" if scenario.command else f"import {some(scenario.order, 4)}"
    return f"{what}, {scenario.experiment.title}" if scenario.experiment else what
