"""A failure that has been confirmed, and what it takes to believe that a change has cured it."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from coimport.engine.likeness import is_alike
from coimport.engine.request import Request
from coimport.engine.runs import Outcome, Runs
from coimport.model.attempts import Attempt, Phase, Sign, Status, Tests
from coimport.model.scenarios import Experiment, Scenario
from coimport.rules.evidence.case import Case

MOST_PASSES = 60
_NO_COLLECTIONS = Experiment("with the garbage collector off", "import gc; gc.disable()")
_CONFIRMING_RUNS, _CONFIRMING_RUNS_OF_A_COMMAND = 3, 2
_FAILURES_FOR_A_PROOF = 5  # with 3 passes, a coin would do that under 1 time in 100
_RUNS_FOR_A_RATE = 10
_PASSES_FOR_A_RACE = 10
_SHORTEST_DEADLINE = 10.0


@dataclass(frozen=True)
class Failure:
    runs: Runs
    outcome: Outcome
    case: Case
    passes: int  # in a row, after which luck is under 1 in 100
    timeout: float | None = None
    is_clash: bool = False  # each of its modules passes alone
    also_imports: tuple[str, ...] = ()  # other packages, that an exercise brings in
    reverse: Outcome | None = None
    without_preload: Outcome | None = None

    @property
    def can_be_tested(self) -> bool:
        """False where it is so rare that no number of passes that we can afford would prove a cure."""
        return self.passes <= MOST_PASSES

    @property
    def tries(self) -> int:
        return min(self.passes, MOST_PASSES)

    def changed(self, **changes: Any) -> Scenario:
        return replace(self.case.scenario, **changes)

    def under(self, **changes: Any) -> Outcome:
        return self.runs.until_failure(self.changed(**changes), self.tries, self.timeout)

    def expect_runs(self, besides_the_proof: int) -> None:
        """Estimate the runs that are left, if one of the next experiments cures it."""
        to_recur = max(_FAILURES_FOR_A_PROOF - self.outcome.failures, 1)
        self.runs.outlook.runs_left = besides_the_proof + self.tries + to_recur

    def recurs(self) -> bool:
        """Say whether it still fails as it did. If not, passes may have been luck, or the first run's doing."""
        scenario, attempt = self.case.scenario, self.case.attempt
        known = len(self.runs.log[scenario])
        if attempt.status is Status.HANG and not attempt.is_stuck:
            return True  # each run would cost its whole deadline
        if not self.outcome.always_failed:
            for times in range(known + 1, known + MOST_PASSES + 1):
                if self.runs.run_one(scenario, times, self.timeout).attempts[-1].status.is_fault:
                    return True
            return False
        seen = 0
        for other in list(self.runs.log):
            seen += sum(1 for run in self.runs.outcome(other).attempts if is_alike(run, attempt))
        more = max(_FAILURES_FOR_A_PROOF - seen, 1)
        return self.runs.run_one(scenario, known + more, self.timeout).always_failed

    def is_cured(self, outcome: Outcome) -> bool:
        """Judge a changed scenario. A test suite may have other failures too, so it is enough that some always go."""
        if not self.can_be_tested:
            return False
        before, after = self.case.attempt, outcome.attempt
        if outcome.passed or not after.tests:
            return outcome.passed
        if before.status is Status.CRASH and after.status is Status.EXCEPTION:
            return self._gets_past_the_crash(outcome.scenario, after.tests)
        if not before.tests or before.status not in (Status.EXCEPTION, Status.EARLY_EXIT):
            return False
        sets_of_failures = {run.tests.failed for run in self.outcome.attempts if run.tests}
        if len(sets_of_failures) > 1 or not _has_fewer_failures(after, before.tests):
            return False
        again = self.runs.run_one(outcome.scenario, self.passes, self.timeout)
        return all(_has_fewer_failures(run, before.tests) for run in again.attempts)

    def _gets_past_the_crash(self, scenario: Scenario, tests: Tests) -> bool:
        """The suite now gets to its end. The test that crashed must not be among those that fail."""
        failing = {re.split(r"::|\.", test.partition("[")[0])[-1] for test in tests.failed}
        if failing.intersection(re.findall(r", in (\w+)", self.case.attempt.python_stack)):
            return False
        again = self.runs.run_one(scenario, self.passes, self.timeout)
        return all(run.tests == tests and run.status is not Status.CRASH for run in again.attempts)


def confirm(first: Outcome, runs: Runs, request: Request) -> Failure:
    """Run a failing scenario again, to learn how often it fails. Without `request.diagnose`, take it as it is."""
    scenario = first.scenario
    if not request.diagnose:
        case = Case(
            [first.attempt], request.inventory, runs.runner.locate, scenario=scenario, trace=lambda: first.attempt
        )
        return Failure(runs, first, case, passes=1)
    timeout = None
    is_hang = first.attempt.status is Status.HANG and not scenario.command
    if is_hang and runs.runner.timeout and (usual := runs.usual_seconds(scenario)):
        timeout = min(runs.runner.timeout, _SHORTEST_DEADLINE + 4 * usual)
    outcome = runs.run_one(scenario, _CONFIRMING_RUNS_OF_A_COMMAND if scenario.command else _CONFIRMING_RUNS, timeout)
    if not outcome.always_failed:
        for_a_rate = _RUNS_FOR_A_RATE if request.repeat <= _CONFIRMING_RUNS else 1
        outcome = _under_its_seed(outcome, runs, timeout) or runs.run_one(scenario, for_a_rate, timeout)

    def trace() -> Attempt:
        traced = replace(outcome.scenario, is_trace=True)
        attempt = runs.run_one(traced, 1, timeout and 2 * timeout).attempt
        # The instruments allocate, which can move a collection into the start-up of a module that cannot bear one.
        if attempt.status is Status.CRASH and attempt.extension not in (None, outcome.attempt.extension):
            return runs.run_one(replace(traced, experiment=_NO_COLLECTIONS), 1, timeout and 2 * timeout).attempt
        return attempt

    def watch(instrument: str) -> Attempt:
        return runs.run_one(replace(outcome.scenario, instruments=(instrument,)), 1, timeout).attempt

    locate = runs.runner.locate
    case = Case([outcome.attempt], request.inventory, locate, scenario=outcome.scenario, trace=trace, watch=watch)
    return Failure(runs, outcome, case, _passes_needed(outcome), timeout)


def _under_its_seed(outcome: Outcome, runs: Runs, timeout: float | None) -> Outcome | None:
    """Return the scenario with the failing run's hash seed, if that seed makes it fail every time."""
    scenario = outcome.scenario
    if scenario.seed is not None or scenario.is_users_own:
        return None
    pinned = replace(scenario, seed=outcome.attempt.seed)
    for times in range(1, _FAILURES_FOR_A_PROOF + 1):
        if not runs.run_one(pinned, times, timeout).always_failed:
            return None
    return runs.outcome(pinned)


def _passes_needed(outcome: Outcome) -> int:
    """A fault that struck every time is still asked for more where timing or memory layout may decide it."""
    attempt, runs = outcome.attempt, len(outcome.attempts)
    if outcome.failures == 1 < runs:  # nothing can be shown to cure what never came back
        return MOST_PASSES + 1
    if outcome.failures < runs:
        return max(math.ceil(math.log(0.01) / math.log(1 - outcome.failures / (runs + 1))), _PASSES_FOR_A_RACE)
    at_shutdown = attempt.phase in (Phase.FINALIZE, Phase.UNLOAD)
    is_race = attempt.status is Status.HANG or attempt.in_a_thread or at_shutdown or attempt.sign is Sign.DAMAGED_HEAP
    return _PASSES_FOR_A_RACE if is_race and not outcome.scenario.command else 3


def _has_fewer_failures(attempt: Attempt, before: Tests) -> bool:
    return bool(attempt.tests and attempt.tests.failed < before.failed and attempt.tests.passed > before.passed)
