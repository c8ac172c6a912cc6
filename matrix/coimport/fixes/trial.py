"""Chooses remedies that cure the errors, and break no other scenario."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from coimport.engine.describe import describe
from coimport.engine.diagnosis import Diagnosis
from coimport.engine.orders import contains
from coimport.engine.runs import Runs
from coimport.model.results import Remedy
from coimport.model.scenarios import Experiment, Scenario
from coimport.rules.evidence.hooks import together
from coimport.support.words import some


@dataclass(frozen=True)
class Chosen:
    experiment: Experiment | None
    cured: tuple[Diagnosis, ...]
    uncured: tuple[Diagnosis, ...]
    refusals: tuple[str, ...]  # why each of the other candidates was left out

    def left_out(self, file: str, otherwise: str) -> Remedy:
        return Remedy(file, False, "; ".join(dict.fromkeys(self.refusals)) or otherwise)

    @property
    def caveat(self) -> str:
        if not self.uncured:
            return ""
        return f" (it does not fix {some(error.finding.rule for error in self.uncured)})"


@dataclass(frozen=True)
class Trial:
    """The errors to cure, and every scenario that a remedy must leave working."""

    runs: Runs
    errors: Sequence[Diagnosis]
    scenarios: Sequence[Scenario]
    waived: Sequence[Diagnosis] = ()  # they may go on failing
    hide: Callable[[str], str] = str  # takes what is private out of what a process said

    def choose(self, candidates: Callable[[Diagnosis], Iterable[Experiment]]) -> Chosen:
        """Take, for each error, the first candidate that works together with those already taken."""
        taken: list[Experiment] = []
        cured: list[Diagnosis] = []
        refusals = []
        for error in self.errors:
            if taken and not self.objection(together(taken), [*cured, error]):
                cured.append(error)
                continue
            for candidate in candidates(error):
                if taken and dict(candidate.files).keys() & dict(together(taken).files).keys():
                    continue  # each is a change to the original file, so two cannot be combined
                if objection := self.objection(together([*taken, candidate]), [*cured, error]):
                    refusals.append(f"{candidate.title}, {objection}")
                    continue
                taken.append(candidate)
                cured.append(error)
                break
        experiment = together(taken) if taken else None
        return Chosen(experiment, tuple(cured), tuple(self._other_than(cured)), tuple(refusals))

    def objection(self, experiment: Experiment | None, cured: Sequence[Diagnosis]) -> str:
        """Say which scenario fails under `experiment`, leaving out those with an error that it is not meant to cure."""
        times = {error.failure.case.scenario: error.failure.tries for error in cured}
        still_failing = [error.failure.case.scenario for error in (*self._other_than(cured), *self.waived)]
        rest = []
        for scenario in self.scenarios:
            if scenario not in times and not any(_holds(scenario, failing) for failing in still_failing):
                rest.append(scenario)
        timeout = max((error.failure.timeout for error in cured if error.failure.timeout), default=None)
        for group in (list(times), rest):  # the failing ones first, which are the likeliest to object
            self.runs.run([replace(scenario, experiment=experiment) for scenario in group], 1, timeout)
            for scenario in group:
                changed = replace(scenario, experiment=experiment)
                outcome = self.runs.until_failure(changed, times.get(scenario, 1), timeout)
                if not outcome.passed:
                    return f"`{describe(scenario)}` fails: {self.hide(outcome.attempt.detail)}"
        return ""

    def _other_than(self, cured: Sequence[Diagnosis]) -> list[Diagnosis]:
        identities = set(map(id, cured))
        return [error for error in self.errors if id(error) not in identities]


def _holds(scenario: Scenario, failing: Scenario) -> bool:
    if failing.command:
        return False
    return contains(scenario.order, failing.order) or contains(scenario.order, failing.order[::-1])
