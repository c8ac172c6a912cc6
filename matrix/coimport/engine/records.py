"""Turns an inquiry's runs into the records that are saved."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from coimport.engine.describe import describe
from coimport.engine.inquiry import Inquiry
from coimport.engine.known import Known
from coimport.engine.orders import Unit
from coimport.engine.request import Role
from coimport.engine.runs import Outcome
from coimport.hosts.base import EMULATOR_HINT
from coimport.model.attempts import Attempt, Status
from coimport.model.faults import Obstacle
from coimport.model.findings import Finding, Gap, Severity
from coimport.model.programs import Program
from coimport.model.records import Excuse, ScenarioRecord
from coimport.model.scenarios import Scenario
from coimport.support.words import some


@dataclass
class Records:
    inquiry: Inquiry
    excused: Mapping[Scenario, Excuse]  # runs that were tried in order to learn something, and failed
    promised: dict[Program, Outcome | None] = field(default_factory=dict)  # None if a known error kept it from running

    def account_for_the_rest(self) -> None:
        """Look at each process that failed along the way, so that no other fault can hide in one."""
        inquiry = self.inquiry
        while rest := [scenario for scenario in self._failed() if scenario not in inquiry.outcomes]:
            for scenario in rest:
                if inquiry.is_blocked:
                    inquiry.outcomes[scenario] = inquiry.runs.outcome(scenario)
                else:
                    inquiry.account_for(scenario)

    def all(self) -> tuple[ScenarioRecord, ...]:
        inquiry = self.inquiry
        records = []
        for program, outcome in self.promised.items():
            if outcome:
                latest = inquiry.outcomes.get(outcome.scenario, outcome)
                records.append(replace(self._record(latest), program=program))
        told = {outcome.scenario for outcome in self.promised.values() if outcome}
        for scenario, outcome in inquiry.outcomes.items():
            if scenario not in told:
                records.append(self._record(outcome))
        if self.promised:
            for scenario in self.excused:
                if scenario not in told and scenario not in inquiry.outcomes:
                    records.append(self._record(inquiry.runs.outcome(scenario)))
            for scenario, slow in inquiry.runs.slow.items():
                records.append(
                    replace(record_of(Outcome(scenario, (slow.attempt,)), inquiry.units), excuse=Excuse.SLOW)
                )
            for scenario, attempts in inquiry.runs.overlaps.set_aside.items():
                record = record_of(Outcome(scenario, tuple(attempts)), inquiry.units)
                records.append(replace(record, excuse=Excuse.ONE_AT_A_TIME))
        return tuple(records)

    def gaps(self) -> Iterator[Gap]:
        for scenario, outcome in self.inquiry.outcomes.items():
            if gap := gap_of(outcome.attempt, describe(scenario)):
                yield gap
            if names := outcome.attempt.unrun_tests:
                hint = 'Call them there, make them functions with no arguments, or use test-command = "pytest ...".'
                yield Gap(f"an exercise has tests that coimport cannot call: {some(names)}", hint)

    def _failed(self) -> Iterator[Scenario]:
        """List the scenarios that failed, without experiments, which are no program of a user's."""
        for scenario in list(self.inquiry.runs.log):
            is_a_program = not (scenario.experiment or scenario.is_trace or scenario in self.excused)
            is_without_the_release = scenario.apart and not self.inquiry.composer.request.is_subject(scenario.apart)
            if is_a_program and not is_without_the_release and self.inquiry.runs.outcome(scenario).failed:
                yield scenario

    def _record(self, outcome: Outcome) -> ScenarioRecord:
        record = record_of(outcome, self.inquiry.units)
        known: Known | None = self.inquiry.explained.get(outcome.scenario) if outcome.failed else None
        if outcome.failed and not known:
            return replace(record, excuse=self.excused.get(outcome.scenario))
        for attempt in outcome.attempts:
            if attempt.let_off:
                known = known or self.inquiry.known_behind(attempt.let_off[0], outcome.scenario)
        return explained_by(record, known.finding) if known and known.finding else record


def record_of(outcome: Outcome, units: Sequence[Unit]) -> ScenarioRecord:
    scenario, attempt = outcome.scenario, outcome.attempt
    subjects = {module: unit.distribution for unit in units if unit.role is Role.SUBJECT for module in unit.modules}
    return ScenarioRecord(
        scenario.order,
        scenario.ending,
        attempt.status,
        len(outcome.attempts),
        outcome.failures,
        attempt.phase,
        attempt.detail,
        tuple(exercise.module for exercise in scenario.exercises),
        scenario.unload,
        next((subjects[module] for module in scenario.order if module in subjects), None),
        tuple(step for step in attempt.steps if step.module or step.loaded),
        attempt.timeline,
        let_off=sum(1 for run in outcome.attempts if run.let_off),
        seed=attempt.seed if outcome.failed else None,
    )


def explained_by(record: ScenarioRecord, finding: Finding) -> ScenarioRecord:
    excuse = None
    if finding.waived is not None:
        excuse = Excuse.WAIVED
    elif finding.severity is not Severity.ERROR:
        excuse = Excuse.PEERS_OWN
    return replace(record, rule=finding.rule, excuse=excuse)


def gap_of(attempt: Attempt, what: str) -> Gap | None:
    if attempt.status is Status.HOST_GAP:
        hint = attempt.how.hint if isinstance(attempt.how, Obstacle) else ""
        return Gap(f"{what}: {attempt.detail}", hint or EMULATOR_HINT)
    if attempt.status is Status.NOT_STARTED:
        hint = "Check the interpreter, the temporary folder, and any library to preload."
        return Gap(f"the test process could not start: {attempt.detail}", hint, attempt.output)
    return None
