"""Runs a project's `test-command` in the promised orders."""

from dataclasses import dataclass, field, replace

from coimport.engine.comparison import Baselines
from coimport.engine.conclusion import Conclusion
from coimport.engine.diagnosis import diagnose
from coimport.engine.findings import observed
from coimport.engine.likeness import dies_at_shutdown, is_quiet, signature
from coimport.engine.orders import modules_of_partners
from coimport.engine.promise import promised_programs
from coimport.engine.records import explained_by, gap_of, record_of
from coimport.engine.runs import Outcome, Runs
from coimport.engine.told import Told
from coimport.engine.unknown import SEPARATE, UNEXPLAINED
from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.faults import Within
from coimport.model.findings import Culprit, Finding, Gap
from coimport.model.programs import Program
from coimport.model.records import Excuse, ScenarioRecord
from coimport.model.scenarios import Command, Ending, Scenario
from coimport.probe.prober import Prober
from coimport.probe.test_command import with_project
from coimport.release.installed import InstalledCell
from coimport.release.test_credit import Credit, credit_for
from coimport.rules.evidence.frames import culprit_at, culprit_for_module, places_of
from coimport.rules.evidence.hooks import entrances
from coimport.rules.float_mode_changed import is_left_changed_by_a_call
from coimport.support import progress

_RULE = "test-command-failed"


@dataclass
class OwnTests:
    credit: Credit = field(default_factory=Credit)
    records: list[ScenarioRecord] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    not_tried: list[str] = field(default_factory=list)


def run_own_tests(installed: InstalledCell, conclusion: Conclusion) -> OwnTests:
    line = installed.setting.project.config.test_command
    if not line or not conclusion.roster:
        return OwnTests()
    progress.announce(f"{installed.cell.id}: {line}")
    terms = replace(conclusion.composer.request.terms, has_tests=True)
    programs = [program for program in promised_programs(conclusion.roster, terms) if program.runs_tests]
    return _Tester(installed, conclusion, line).run(programs)


class _Tester:
    def __init__(self, installed: InstalledCell, conclusion: Conclusion, line: str) -> None:
        self.installed, self.conclusion, self.line = installed, conclusion, line
        self.own = {subject.distribution for subject in installed.subjects}
        self.tops = {name for subject in self.own for name in entrances(subject, installed.inventory)}
        project = installed.setting.project
        prober = Prober(installed.prober.environment, project.config.test_timeout)
        command = Command(
            with_project(line, prober.host),
            (("COIMPORT_PROJECT", prober.host.path(project.root).replace("\\", "/")),),
            installed=tuple(sorted(self.tops)),
            is_test_suite=True,
        )
        self.alone = Scenario((), command=command, spared=conclusion.composer.spared)
        self.runs = Runs.judged(prober, installed.inventory, frozenset(self.own))
        self.told = dict(conclusion.excused)  # the finding of each fault that is let off
        self.result = OwnTests()

    def run(self, programs: list[Program]) -> OwnTests:
        first = self.runs.run_one(self.alone)
        if gap := gap_of(first.attempt, "test-command"):
            return OwnTests(gaps=[gap])
        self.let_off_what_it_means_to_do()
        self.compare_with_the_runs_alone()
        for diagnosis in self.conclusion.diagnoses:
            if is_quiet(diagnosis.failure.case.attempt):
                self.let_off(diagnosis.failure.case.attempt, diagnosis.failure.case.scenario, diagnosis.finding)
        self.runs.run([self.scenario_of(program) for program in programs])
        for program in programs:
            if all(finding.waived is not None for finding in self.result.findings):
                self.settle(program)
        alone = self.runs.outcome(self.alone)
        if alone.passed:
            self.result.credit = credit_for(alone.attempt, self.line, self.installed, self.tops)
        else:
            self.result.credit = Credit(frozenset(self.own), (alone.attempt,))
        if any(map(is_left_changed_by_a_call, alone.attempt.processes)):
            self.result.not_tried.append(
                "A call in `test-command` left the floating-point mode changed. "
                "To learn whether it is one of the wheel's, make it in an exercise."
            )
        return self.result

    def let_off_what_it_means_to_do(self) -> None:
        """A suite may drop an exit code, or crash a child that has nothing of the wheel in it, on purpose."""
        assert self.runs.baselines
        assert self.conclusion.runs.baselines
        told = list(self.conclusion.runs.baselines.told)
        for incident in self.runs.log[self.alone][0].incidents:
            files = (*incident.loaded, *incident.origins.values(), *incident.python_files)
            owners = {culprit_at(file, self.installed.inventory).distribution for file in files}
            is_a_stranger = incident.within is Within.CHILD and owners.isdisjoint(self.own)
            if incident.within is Within.SCRIPT or is_a_stranger:
                told.append(Told(signature(incident)))
        # A crash at exit would end a script of several lines, so that is dealt with by running it again.
        fatal = {signature(outcome.attempt) for outcome in self.conclusion.outcomes if outcome.failed}
        told = [one for one in told if one.fault not in fatal]
        self.runs = self.runs.against(Baselines(self.runs.baselines.alone, tuple(told)))

    def compare_with_the_runs_alone(self) -> None:
        """Take the tests' own run as the measure, and for what that never loads, each package's clean run alone."""
        assert self.runs.baselines
        assert self.conclusion.runs.baselines
        attempts = list(self.runs.log[self.alone][0].processes)
        for attempt in self.conclusion.runs.baselines.alone.attempts:
            if not attempt.failed_loads:
                attempts.append(attempt)
        alone, varying = self.runs.baselines.alone.of(*attempts), self.conclusion.runs.baselines.varying
        self.runs = self.runs.against(replace(self.runs.baselines, alone=alone, varying=varying))

    def let_off(self, fault: Attempt, smallest: Scenario, finding: Finding) -> None:
        """Read the runs without a quiet fault that has been told, so that it hides no other."""
        assert self.runs.baselines
        told = Told.of(fault, smallest, self.runs.baselines.alone)
        self.told.setdefault(told, finding)
        self.runs = self.runs.against(replace(self.runs.baselines, told=(*self.runs.baselines.told, told)))

    def told_as(self, fault: Attempt, scenario: Scenario) -> Told | None:
        assert self.runs.baselines
        return self.runs.baselines.told_as(fault, scenario)

    def scenario_of(self, program: Program) -> Scenario:
        """Import first only what was seen to import, and work first only with what was seen to work."""
        importable: set[str] = set()
        for outcome in self.conclusion.outcomes:
            if outcome.passed:
                importable.update(outcome.scenario.order)
        made = self.conclusion.composer.scenario(module for module in program.order if module in importable)
        exercises = made.exercises if program.works_first else ()
        return replace(made, exercises=exercises, ending=Ending.ALIVE, command=self.alone.command)

    def settle(self, program: Program) -> None:
        """Run one order. A fault that is excused must not hide another, so go on without the partner behind it."""
        scenario: Scenario | None = self.scenario_of(program)
        while scenario:
            outcome = self.runs.run_one(scenario)
            if gap := gap_of(outcome.attempt, "test-command"):
                self.result.gaps.append(gap)
            record, left_out = self.judge(outcome)
            scenario = self.without(scenario, left_out)
            if not scenario:  # the last run is the one that stands for the program
                record = replace(record, program=program)
            self.result.records.append(record)

    def without(self, scenario: Scenario, modules: set[str]) -> Scenario | None:
        """Return what is left to run without these modules, or None if that is nothing new."""
        if not modules:
            return None
        rest = self.conclusion.composer.variant(scenario, [name for name in scenario.order if name not in modules])
        return None if rest == scenario else rest

    def judge(self, outcome: Outcome) -> tuple[ScenarioRecord, set[str]]:
        """Return the record, and the modules to run it again without."""
        record, attempt = record_of(outcome, ()), outcome.attempt
        record = replace(record, steps=(), timeline=())
        dying = self.conclusion.dying.intersection(outcome.scenario.order)
        if dying and self.is_a_known_death(attempt):
            names = ", ".join(sorted(dying))
            self.result.not_tried.append(
                f"`test-command` was judged without {names}, which fails at shutdown by itself."
            )
            is_a_peer = any(unit.is_peer and dying.intersection(unit.modules) for unit in self.conclusion.units)
            return replace(record, excuse=Excuse.PEERS_OWN if is_a_peer else Excuse.WAIVED), set(dying)
        if not outcome.failed:
            return self.with_its_excuse(record, outcome)
        finding, failing = self.diagnosed(outcome)
        self.result.findings.append(finding)
        if finding.waived is None:
            return explained_by(record, finding), set()
        if is_quiet(failing.attempt) and not self.told_as(failing.attempt, failing.scenario):
            self.let_off(failing.attempt, failing.scenario, finding)
            return self.judge(self.runs.outcome(outcome.scenario))
        return explained_by(record, finding), set(failing.scenario.order[-1:])

    def with_its_excuse(self, record: ScenarioRecord, outcome: Outcome) -> tuple[ScenarioRecord, set[str]]:
        """Also name the partners of each waived clash, which can hide the same clash with another."""
        findings, partners = [], set()
        for fault in outcome.attempt.let_off:
            told = self.told_as(fault, outcome.scenario)
            if told and (finding := self.told.get(told)):
                findings.append(finding)
                if finding.waived is not None:
                    partners |= modules_of_partners(told.distributions, self.conclusion.units)
        if findings:
            return explained_by(record, findings[0]), partners
        return replace(record, excuse=Excuse.ON_PURPOSE if record.let_off else None), partners

    def is_a_known_death(self, attempt: Attempt) -> bool:
        """Say whether the tests passed, and the process then died with nothing of the wheel's to be seen."""
        at_shutdown = attempt.status is Status.HANG and attempt.phase in (Phase.FINALIZE, Phase.UNLOAD)
        if not (at_shutdown or dies_at_shutdown(attempt)) or (attempt.tests and attempt.tests.failed):
            return False
        return not any(place.distribution in self.own for place in places_of(attempt, self.installed.inventory))

    def diagnosed(self, outcome: Outcome) -> tuple[Finding, Outcome]:
        """Return the finding, and the failing run with only the imports without which the tests pass."""
        request = self.conclusion.composer.request
        diagnosis = diagnose(outcome, self.runs, self.conclusion.composer, self.conclusion.units)
        finding, failing = diagnosis.finding, diagnosis.failure.outcome
        needed = failing.scenario.order
        rows = [observed(self.line, failing)]
        if needed:
            rows.append(observed("without the peers", self.runs.outcome(self.alone)))
        finding = replace(finding, observations=(*rows, *finding.observations[1:]))
        if is_quiet(failing.attempt):
            if not diagnosis.proof.cause:
                finding = self.as_a_quiet_clash(finding, failing)
            return request.waive(finding), failing
        is_native = failing.attempt.status in (Status.CRASH, Status.HANG)
        culprits = list(finding.culprits[:2]) if is_native else []
        order = list(needed)
        for subject in self.installed.subjects:
            culprits.append(Culprit(subject.distribution, subject.wheel.name))
            order += subject.modules
        advice = "fix the clash, or waive it" if needed else "fix the tests, and list what they need in `test-requires`"
        plain = replace(
            finding,
            rule=_RULE,
            message=f"the project's own tests fail, {self.when(needed)}",
            culprits=tuple(culprits),
            order=tuple(dict.fromkeys(order)),
            phase=Phase.EXERCISE,
            today="",
            maintainers=advice,
        )
        plain = request.waive(plain)
        if plain.waived is None and diagnosis.proof.cause:
            return request.waive(finding), failing
        return plain, failing

    def as_a_quiet_clash(self, finding: Finding, failing: Outcome) -> Finding:
        """Word a fault with no known cause, in tests that themselves passed."""
        attempt, needed, inventory = failing.attempt, failing.scenario.order, self.installed.inventory
        victim = culprit_at(attempt.extension or "", inventory)
        culprits = [victim]
        for module in needed:
            culprits.append(culprit_for_module(module, attempt, inventory))
        when = self.when(needed) if needed else "in some runs"
        return replace(
            finding,
            rule=UNEXPLAINED,
            message=f"the tests pass, but {victim.file} does not load as it does alone, {when}",
            culprits=tuple(dict.fromkeys(culprits)),
            today=SEPARATE,
            maintainers="fix the clash, or waive it",
        )

    def when(self, needed: tuple[str, ...]) -> str:
        if needed:
            return f"only when {' and '.join(needed)} {'are' if len(needed) > 1 else 'is'} imported first"
        if any(scenario.order and self.runs.outcome(scenario).passed for scenario in list(self.runs.log)):
            return "unless another package is imported first"
        return "with or without the peers"
