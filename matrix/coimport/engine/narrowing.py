"""From a failure to the smallest order that shows it, and to how often it strikes."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any

from coimport.engine.comparison import is_alike
from coimport.engine.orders import Unit, shrink
from coimport.engine.request import Composer, Role
from coimport.engine.runs import Outcome, Runs
from coimport.model.scenarios import Attempt, Experiment, Phase, Scenario, Sign, Status
from coimport.rules.evidence.case import Case, Seen
from coimport.rules.evidence.frames import distribution_of_module

CONFIRMING_RUNS = 3
MOST_PASSES = 60
_FAILURES_FOR_A_PROOF = 5  # with 3 passes, a coin would do that under 1 time in 100
_RUNS_FOR_A_RATE = 10
_PASSES_FOR_A_RACE = 10
_SHORTEST_DEADLINE = 10.0


@dataclass(frozen=True)
class Failure:
    """A scenario that fails, and what it takes to believe that a change to it has helped."""

    runs: Runs
    outcome: Outcome
    case: Case
    passes: int  # in a row, after which luck is under 1 in 100
    timeout: float | None = None
    is_clash: bool = False  # each of its modules passes alone
    also_imports: tuple[str, ...] = ()  # other packages, that an exercise brings in
    reverse: Outcome | None = None
    without_preload: Outcome | None = None

    def changed(self, **changes: Any) -> Scenario:
        return replace(self.case.scenario, **changes)

    def under(self, **changes: Any) -> Outcome:
        return self.runs.until_failure(self.changed(**changes), min(self.passes, MOST_PASSES), self.timeout)

    def recurs(self) -> bool:
        """Whether it still fails as it did, after the passes. If not, they may be luck, or the first run's doing."""
        scenario, known = self.case.scenario, len(self.runs.outcome(self.case.scenario).attempts)
        if self.case.attempt.status is Status.HANG and not self.case.attempt.is_stuck:
            return True  # each run would cost its whole deadline
        if self.outcome.failures < len(self.outcome.attempts):
            later = (self.runs.run([scenario], known + turn + 1, self.timeout)[0] for turn in range(MOST_PASSES))
            return any(each.attempts[-1].status.is_fault for each in later)
        seen = (attempt for each in list(self.runs.log) for attempt in self.runs.outcome(each).attempts)
        more = max(_FAILURES_FOR_A_PROOF - sum(is_alike(attempt, self.case.attempt) for attempt in seen), 1)
        (outcome,) = self.runs.run([scenario], known + more, self.timeout)
        return outcome.failures == len(outcome.attempts)

    def is_cured(self, outcome: Outcome) -> bool:
        """A test suite may have other failures as well, so it is enough that some always go, and none come."""
        if self.passes > MOST_PASSES:
            return False
        before, after = self.case.attempt.tests, outcome.attempt.tests
        if after and self.case.attempt.status is Status.CRASH and outcome.attempt.status is Status.EXCEPTION:
            # The suite now gets to its end. The test that crashed must not be among those that fail.
            functions = {re.split(r"::|\.", each.partition("[")[0])[-1] for each in after.failed}
            again = self.runs.run([outcome.scenario], self.passes, self.timeout)[0].attempts
            crashed_in = set(re.findall(r", in (\w+)", self.case.attempt.python_stack))
            return functions.isdisjoint(crashed_in) and all(
                e.tests == after and e.status is not Status.CRASH for e in again
            )
        if outcome.passed or not before or self.case.attempt.status not in (Status.EXCEPTION, Status.EARLY_EXIT):
            return outcome.passed

        def is_better(attempt: Attempt) -> bool:
            return bool(attempt.tests and attempt.tests.failed < before.failed and attempt.tests.passed > before.passed)

        seen = [each.tests.failed for each in self.outcome.attempts if each.tests]
        if len(set(seen)) > 1 or not is_better(outcome.attempt):
            return False
        return all(map(is_better, self.runs.run([outcome.scenario], self.passes, self.timeout)[0].attempts))


def confirm(first: Outcome, runs: Runs, composer: Composer, times: int = CONFIRMING_RUNS) -> Failure:
    scenario, timeout = first.scenario, None
    if first.attempt.status is Status.HANG and runs.runner.timeout and (usual := runs.usual_seconds(scenario)):
        timeout = min(runs.runner.timeout, _SHORTEST_DEADLINE + 4 * usual)
    (outcome,) = runs.run([scenario], times, timeout)
    if outcome.failures < len(outcome.attempts) and composer.request.repeat <= CONFIRMING_RUNS:
        (outcome,) = runs.run([scenario], _RUNS_FOR_A_RATE, timeout)

    def trace() -> Attempt:
        traced = replace(scenario, traced=True, tests_translators=True)
        return runs.run([traced], 1, timeout and 2 * timeout)[0].attempt

    case = Case([outcome.attempt], composer.request.inventory, runs.runner.locate, scenario=scenario, trace=trace)
    return Failure(runs, outcome, case, passes_needed(outcome), timeout)


def passes_needed(outcome: Outcome) -> int:
    """A fault that struck every time is still asked for more where timing or memory layout may decide it."""
    attempt, runs = outcome.attempt, len(outcome.attempts)
    if outcome.failures == 1 < runs:  # nothing can be shown to cure what never came back
        return MOST_PASSES + 1
    if outcome.failures < runs:
        return max(math.ceil(math.log(0.01) / math.log(1 - outcome.failures / (runs + 1))), _PASSES_FOR_A_RACE)
    in_a_thread = any(not stack.is_main for stack in attempt.stacks[:1])
    at_shutdown = attempt.phase in (Phase.FINALIZE, Phase.UNLOAD)
    is_race = attempt.status is Status.HANG or in_a_thread or at_shutdown or attempt.sign is Sign.DAMAGED_HEAP
    return _PASSES_FOR_A_RACE if is_race and not outcome.scenario.command else 3


def narrow(first: Outcome, runs: Runs, composer: Composer, units: Sequence[Unit]) -> Failure:
    """What fails alone must never be taken for a clash, however rarely it fails."""
    original = first.scenario

    def variant(order: Sequence[str]) -> Scenario:
        made = composer.scenario(order)
        if made.order == original.order:
            return original
        exercises = made.exercises if original.exercises else ()
        return replace(original, order=made.order, exercises=exercises, stand_ins=made.stand_ins, optional=())

    confirming = CONFIRMING_RUNS if composer.request.diagnose else 1
    failure = confirm(first, runs, composer, confirming)
    tries = min(failure.passes, MOST_PASSES) if failure.outcome.failures < len(failure.outcome.attempts) else 1

    def still_fails(order: tuple[str, ...]) -> bool:
        return is_alike(runs.until_failure(variant(order), tries, failure.timeout).attempt, first.attempt)

    scenario = variant(_smallest(first, units, still_fails))
    failure = confirm(runs.outcome(scenario), runs, composer, confirming)
    parts = [part for part in _by_unit(scenario.order, units, composer) if variant(part) != scenario]
    times = min(failure.passes, MOST_PASSES) if composer.request.diagnose else 1
    runs.run([variant(part) for part in parts], min(times, 2), failure.timeout)
    alone = [runs.until_failure(variant(part), times, failure.timeout) for part in parts]
    if own := next((each for each in alone if is_alike(each.attempt, failure.case.attempt)), None):
        return narrow(own, runs, composer, units)
    if len(parts) < 2 and (inner := _among_its_imports(failure, composer)):
        return narrow(inner, runs, composer, [Unit((module,)) for module in inner.scenario.order])
    failure = replace(
        failure, is_clash=len(parts) > 1, also_imports=foreign_imports(scenario, failure.case.attempt, failure.case)
    )
    if failure.is_clash and composer.request.diagnose and variant(scenario.order[::-1]) != scenario:
        reverse = runs.until_failure(variant(scenario.order[::-1]), times, failure.timeout)
        failure = replace(failure, reverse=reverse, case=replace(failure.case, reverse=reverse.attempt))
    if runs.runner.preload:
        bare = failure.under(experiment=Experiment("without the preloaded library", skips_preload=True))
        failure = replace(failure, without_preload=bare, is_clash=failure.is_clash or bare.passed)
    return failure


def _smallest(
    failure: Outcome, units: Sequence[Unit], still_fails: Callable[[tuple[str, ...]], bool]
) -> tuple[str, ...]:
    """Whole units go first, since there are far fewer of them than modules."""
    order = failure.scenario.order
    if failure.attempt.phase is Phase.IMPORT and failure.attempt.module in order:
        reached = order[: order.index(failure.attempt.module) + 1]
        order = reached if reached == order or still_fails(reached) else order
    owner = {module: unit for unit in units for module in unit.modules}
    groups = [tuple(modules) for _, modules in groupby(order, owner.get)]
    kept = shrink(groups, lambda chosen: still_fails(tuple(chain(*chosen))))
    return shrink(tuple(chain(*kept)), still_fails)


def _among_its_imports(failure: Failure, composer: Composer) -> Outcome | None:
    """One import may bring in two packages that clash. A release must answer for its own import, though."""
    case, request = failure.case, composer.request
    own = {distribution_of_module(module, case.inventory) for module in case.scenario.order}
    inner = [each for each in case.attempt.origins if distribution_of_module(each, case.inventory) not in {"", *own}]
    is_release = any(each.role is Role.SUBJECT for each in request.packages)
    if len(inner) < 2 or is_release or not request.diagnose or case.attempt.phase is not Phase.IMPORT:
        return None
    (outcome,) = failure.runs.run([Scenario(tuple(inner))], 1, failure.timeout)
    is_same = (outcome.attempt.status, outcome.attempt.detail) == (case.attempt.status, case.attempt.detail)
    return (
        outcome if is_same and failure.runs.run([Scenario((outcome.attempt.module or inner[-1],))])[0].passed else None
    )


def _by_unit(order: Sequence[str], units: Sequence[Unit], composer: Composer) -> list[tuple[str, ...]]:
    """The parts of an order that could clash. Each module of one's own wheel is a part."""
    needed = {each for module in order for each in composer.prerequisites.get(module, ())}
    owner = {module: unit for unit in units if not unit.is_own for module in unit.modules}
    parts: dict[object, tuple[str, ...]] = {}
    for module in (module for module in order if module not in needed):
        key = owner.get(module, module)
        parts[key] = (*parts.get(key, ()), module)
    return list(parts.values())


def foreign_imports(scenario: Scenario, attempt: Attempt, case: Seen) -> tuple[str, ...]:
    """What the exercises import of packages that those in the order do not require."""
    owners = {distribution_of_module(module, case.inventory) for module in scenario.order}
    expected = {"", *owners, *(name for owner in owners if owner for name in case.process.required_by(owner))}
    imported = dict.fromkeys(module for step in attempt.steps for module in step.imports)
    return tuple(module for module in imported if distribution_of_module(module, case.inventory) not in expected)
