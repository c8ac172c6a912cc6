"""Runs each package alone. What passes becomes the measure for the same package in company."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from coimport.engine.inquiry import Inquiry
from coimport.engine.narrowing import foreign_imports
from coimport.engine.orders import Unit
from coimport.engine.request import Request
from coimport.engine.runs import Outcome
from coimport.model.attempts import Attempt, Phase
from coimport.model.faults import Misuse
from coimport.model.findings import Gap
from coimport.model.scenarios import ALL_FINALIZERS, Scenario


@dataclass(frozen=True)
class RunsAlone:
    inquiry: Inquiry
    request: Request
    units: Sequence[Unit]
    earlier_failures: Iterable[Scenario]  # those of the discovery

    def run(self, scenarios: Sequence[Scenario]) -> list[Outcome | None]:
        """Return the outcome of each, or None where nothing of it passes."""
        inquiry = self.inquiry
        inquiry.runs.run(scenarios, self.request.repeat)
        passing = [self.work_around(scenario) for scenario in scenarios]
        for scenario in self.earlier_failures:  # which may not have struck again
            inquiry.account_for(scenario)
        self.take_as_measures([outcome for outcome in passing if outcome])
        return passing

    def take_as_measures(self, outcomes: Sequence[Outcome]) -> None:
        """A run whose exercise imports another package is a measure only for the modules that no other run loads."""
        baselines = self.inquiry.baselines
        truly_alone, in_company = [], []
        for outcome in outcomes:
            if foreign_imports(outcome.scenario, outcome.attempt, baselines.alone):
                in_company.append(outcome)
            else:
                truly_alone.append(outcome)
        attempts: list[Attempt] = []
        for outcome in truly_alone:
            attempts += self.runs_to_measure_by(outcome)
        measured = {path for attempt in attempts for path in attempt.names}
        for outcome in in_company:
            attempts += [_without_files(attempt, measured) for attempt in self.runs_to_measure_by(outcome)]
        measures = tuple(outcome.scenario for outcome in (*truly_alone, *in_company))
        self.inquiry.read_runs_with(replace(baselines, alone=baselines.alone.of(*attempts), measures=measures))

    def runs_to_measure_by(self, outcome: Outcome) -> Sequence[Attempt]:
        if any(unit.is_own and outcome.scenario.order[0] in unit.modules for unit in self.units):
            return outcome.attempts
        return [self.without_the_release(attempt) for attempt in outcome.attempts]

    def without_the_release(self, attempt: Attempt) -> Attempt:
        """A .pth file may load the release's binaries in a partner's run. There they are not alone, so no measure."""
        request = self.request
        own = {binary.path for binary in request.inventory.binaries if request.is_subject(binary.distribution)}
        return _without_files(attempt, own)

    def work_around(self, scenario: Scenario) -> Outcome | None:
        """Keep what fails alone out of the orders, so that it hides no clash. Return what is left, if it passes."""
        inquiry, first = self.inquiry, scenario.order[0]
        is_peer = any(unit.is_peer and first in unit.modules for unit in self.units)
        while known := inquiry.account_for(scenario):
            attempt, composer = inquiry.outcomes[scenario].attempt, inquiry.composer
            module = attempt.module or ""
            if len(self.units) == 1:
                return None
            if attempt.phase is Phase.IMPORT:
                self.tell_of_failed_import(first, attempt.detail, is_excused_peer=is_peer and known.is_excused)
                return None
            if attempt.phase is Phase.EXERCISE:
                inquiry.composer = replace(composer, unexercised=composer.unexercised | {module})
                inquiry.not_tried.append(f"Orders ran without the exercise for {module}, which fails alone.")
                if is_peer and known.is_excused:
                    hint = "Pin a version of it that works here, or give it an exercise that does."
                    inquiry.gaps.append(Gap(f"the exercise for the peer {module} fails: {attempt.detail}", hint))
            else:
                inquiry.composer = replace(composer, dying=composer.dying.union(scenario.order))
                inquiry.not_tried.append(f"Orders with {first} skipped shutdown, since it fails there alone.")
            before, scenario = scenario, inquiry.composer.clear_of_lone_faults(scenario)
            if scenario == before:
                return None
            inquiry.runs.run([scenario], self.request.repeat)
        outcome = inquiry.outcomes[scenario]
        self.spare_what_it_misuses(scenario)
        return outcome if outcome.passed else None

    def spare_what_it_misuses(self, scenario: Scenario) -> None:
        """The guard would end each process at an excused misuse, before the other libraries are torn down."""
        inquiry = self.inquiry
        while misuse := _misuse_let_off_in(inquiry.outcomes[scenario]):
            # Sparing by name does not reach a block that a finalizer frees.
            name = misuse.freer if misuse.freer and misuse.freer not in inquiry.composer.spared else ALL_FINALIZERS
            if name in inquiry.composer.spared:
                return
            inquiry.composer = replace(inquiry.composer, spared=inquiry.composer.spared | {name})
            freer = "any library's finalizer" if name == ALL_FINALIZERS else name
            inquiry.not_tried.append(f"What {freer} frees at exit was not guarded, so that the rest could be.")
            scenario = inquiry.composer.clear_of_lone_faults(scenario)
            inquiry.runs.run([scenario])
            inquiry.account_for(scenario)

    def tell_of_failed_import(self, module: str, detail: str, *, is_excused_peer: bool) -> None:
        if is_excused_peer:
            hint = "In `peers`, pin a version of it that works here, or add a marker that leaves this cell out."
            self.inquiry.gaps.append(Gap(f"the peer {module} cannot be imported: {detail}", hint))
        else:
            self.inquiry.not_tried.append(f"No order with {module} was tried, since it does not import alone.")


def _without_files(attempt: Attempt, files: set[str]) -> Attempt:
    """Return a run that is no measure for these binaries."""
    return replace(
        attempt,
        names={path: names for path, names in attempt.names.items() if path not in files},
        members={path: members for path, members in attempt.members.items() if path not in files},
        later_members={path: members for path, members in attempt.later_members.items() if path not in files},
        failed_loads={path: error for path, error in attempt.failed_loads.items() if path not in files},
    )


def _misuse_let_off_in(outcome: Outcome) -> Misuse | None:
    for attempt in outcome.attempts:
        for fault in attempt.let_off:
            if isinstance(fault.how, Misuse):
                return fault.how
    return None
