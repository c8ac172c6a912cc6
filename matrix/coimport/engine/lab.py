"""Runs scenarios side by side, and remembers every result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from coimport.model.scenarios import Attempt, Ending, Exercise, Phase, Scenario, ScenarioRecord, Status
from coimport.probe.prober import Prober
from coimport.rules.evidence.raised import changed_exception
from coimport.support import progress
from coimport.support.parallel import parallel_map


@dataclass
class Trial:
    """`attempt` is the first that did not pass, or else the first."""

    scenario: Scenario
    attempt: Attempt
    runs: int = 0
    failures: int = 0
    incidental: bool = False  # only a step on the way to a smaller order

    @property
    def passed(self) -> bool:
        return self.attempt.status is Status.PASS

    @property
    def failed(self) -> bool:
        return self.attempt.status.is_fault

    def add(self, attempt: Attempt) -> None:
        self.runs += 1
        self.failures += attempt.status.is_fault
        if not self.failed and attempt.status is not Status.PASS:
            self.attempt = attempt


class Lab:
    def __init__(self, prober: Prober, exercise_for: Callable[[str], Exercise | None]) -> None:
        self.prober = prober
        self.exercise_for = exercise_for
        self.unexercised: set[str] = set()  # modules whose exercise fails alone
        self.dying: set[str] = set()  # modules that fail at shutdown alone
        self.baselines: list[Attempt] = []
        self.trials: dict[Scenario, Trial] = {}

    def scenario(self, order: Iterable[str], ending: Ending = Ending.ALIVE) -> Scenario:
        """A package's exercise also runs wherever one of its modules is imported."""
        order = tuple(order)
        names = dict.fromkeys(name for module in order for name in _with_parents(module))
        exercises = filter(None, (self.exercise_for(name) for name in names if name not in self.unexercised))
        return Scenario(order, tuple(exercises), Ending.ABRUPT if self.dying.intersection(order) else ending)

    def run(self, scenarios: Sequence[Scenario], runs: int = 1, timeout: float | None = None) -> list[Trial]:
        """Brings each scenario up to `runs` runs. One that hangs is not waited for again."""
        due = [
            scenario
            for turn in range(runs)
            for scenario in dict.fromkeys(scenarios)
            if scenario not in self.trials or self.trials[scenario].runs <= turn
        ]
        hung = {scenario for scenario, trial in self.trials.items() if trial.attempt.status is Status.HANG}

        def attempt(scenario: Scenario) -> Attempt | None:
            if scenario in hung:
                return None
            progress.announce(f"import {', '.join(scenario.order[:4])}{', ...' if len(scenario.order) > 4 else ''}")
            result = self._compared(self.prober.run(scenario, timeout or self._deadline(scenario)))
            if result.status is Status.HANG:
                hung.add(scenario)
            return result

        for scenario, result in zip(due, parallel_map(attempt, due, self.prober.jobs), strict=True):
            if result:
                self.trials.setdefault(scenario, Trial(scenario, result)).add(result)
        for scenario in scenarios:
            self.trials[scenario].incidental = False
        return [self.trials[scenario] for scenario in scenarios]

    def usual_seconds(self, scenario: Scenario) -> float:
        members = set(scenario.order)
        return sum(each.seconds for each in self.baselines if any(step.module in members for step in each.steps))

    def records(self, subject: str | None = None, since: int = 0) -> tuple[ScenarioRecord, ...]:
        """Experiments are left out: they are evidence for a finding, and not the program as a user runs it."""
        return tuple(
            ScenarioRecord(
                scenario.order,
                scenario.ending,
                trial.attempt.status,
                trial.runs,
                trial.failures,
                trial.attempt.phase,
                trial.attempt.detail,
                tuple(exercise.module for exercise in scenario.exercises),
                scenario.unload,
                subject,
                tuple(step for step in trial.attempt.steps if step.module or step.loaded),
                trial.attempt.timeline,
            )
            for scenario, trial in list(self.trials.items())[since:]
            if scenario.preloaded
            and not (scenario.traced or scenario.separated or trial.attempt.skipped or trial.incidental)
        )

    def _deadline(self, scenario: Scenario) -> float:
        """Many slow imports in one process are not a hang."""
        return max(self.prober.timeout, 3 * self.usual_seconds(scenario))

    def _compared(self, attempt: Attempt) -> Attempt:
        change = changed_exception(attempt, self.baselines) if attempt.status is Status.PASS else None
        if change is None:
            return attempt
        detail = f"{change.after}, where alone it is {change.before}"
        return replace(
            attempt, status=Status.EXCEPTION, phase=Phase.EXERCISE, module=change.module, detail=detail, timeline=()
        )


def _with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]
