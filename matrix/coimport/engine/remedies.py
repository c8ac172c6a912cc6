"""Chooses remedies that cure the errors, and break no other scenario."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from coimport.engine.diagnosis import Diagnosis
from coimport.engine.narrowing import MOST_PASSES
from coimport.engine.orders import contains
from coimport.engine.request import describe
from coimport.engine.runs import Runs
from coimport.model.scenarios import Experiment, Scenario
from coimport.rules import float_mode_changed
from coimport.rules.evidence.hooks import together


@dataclass(frozen=True)
class Chosen:
    experiment: Experiment | None
    cured: tuple[Diagnosis, ...]
    refusals: tuple[str, ...]  # why each of the others was left out


@dataclass(frozen=True)
class Trial:
    """The errors to cure, and every scenario that a remedy must leave working."""

    runs: Runs
    errors: Sequence[Diagnosis]
    scenarios: Sequence[Scenario]

    def choose(self, candidates: Callable[[Diagnosis], Iterable[Experiment]]) -> Chosen:
        chosen, cured, refusals = list[Experiment](), list[Diagnosis](), []
        for error in self.errors:
            if chosen and not self.objection(together(chosen), [*cured, error]):
                cured.append(error)
                continue
            taken = {path for each in chosen for path, _ in each.files}
            for candidate in (each for each in candidates(error) if taken.isdisjoint(dict(each.files))):
                if not (objection := self.objection(together([*chosen, candidate]), [*cured, error])):
                    chosen, cured = [*chosen, candidate], [*cured, error]
                    break
                refusals.append(f"{candidate.title}, {objection}")
        return Chosen(together(chosen) if chosen else None, tuple(cured), tuple(refusals))

    def objection(self, experiment: Experiment | None, cured: Sequence[Diagnosis]) -> str:
        """Empty if every scenario passes, but for those that hold an error which it is not meant to cure."""
        times = {e.failure.case.scenario: min(e.failure.passes, MOST_PASSES) for e in cured}
        others = [each.failure.case.scenario for each in self.errors if not any(each is other for other in cured)]
        rest = [each for each in self.scenarios if not any(_holds(each, other) for other in others)]
        watches_floats = any(each.finding.rule == float_mode_changed.RULE.name for each in cured)
        timeout = next(filter(None, (each.failure.timeout for each in cured)), None)
        for group in (list(times), [each for each in rest if each not in times]):
            self.runs.run([replace(each, experiment=experiment) for each in group], 1, timeout)
            for scenario in group:
                changed = replace(scenario, experiment=experiment)
                outcome = self.runs.until_failure(changed, times.get(scenario, 1), timeout)
                if not outcome.passed:
                    return f"`{describe(scenario)}` fails: {outcome.attempt.detail}"
                if watches_floats and float_mode_changed.is_left_changed(outcome.attempt):
                    return f"`{describe(scenario)}` still changes the floating-point mode"
        return ""


def _holds(scenario: Scenario, failing: Scenario) -> bool:
    return not failing.command and (
        contains(scenario.order, failing.order) or contains(scenario.order, failing.order[::-1])
    )
