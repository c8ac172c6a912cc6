"""Runs scenarios, and accounts for each process that fails. No failure is dropped, and none hides another.

A fault is *known* once it has a finding. It is *excused* if that finding does not block: it is waived, or a peer's own.
A known fault is kept from hiding others in one of two ways. If the script ran on in spite of it, it is *let off*: the
same runs are read again without it. If it stopped the script, the scenario is run again without its module.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from coimport.engine.blame import with_blame
from coimport.engine.chance import line_that_varies_by_chance, names_that_vary
from coimport.engine.comparison import Baselines
from coimport.engine.composer import Composer
from coimport.engine.describe import describe
from coimport.engine.diagnosis import Diagnosis, diagnose
from coimport.engine.exercises import package_that_an_exercise_lacks
from coimport.engine.failure import confirm
from coimport.engine.findings import finding_of
from coimport.engine.known import Known
from coimport.engine.likeness import dies_at_shutdown, ends_nothing, is_incident, place_of, signature
from coimport.engine.narrowing import foreign_imports
from coimport.engine.orders import Unit, modules_of_partners
from coimport.engine.proof import Proof
from coimport.engine.runs import Outcome, Runs
from coimport.engine.told import Told
from coimport.engine.unknown import unknown_cause
from coimport.engine.warnings import own_incident
from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.faults import Damage
from coimport.model.findings import Finding, Gap
from coimport.model.scenarios import Ending, Scenario
from coimport.rules.evidence.frames import culprit_at

_MOST_FAULTS_IN_ONE_SCENARIO = 8


@dataclass
class Inquiry:
    runs: Runs
    composer: Composer
    units: Sequence[Unit]
    known: list[Known] = field(default_factory=list)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    not_tried: list[str] = field(default_factory=list)
    outcomes: dict[Scenario, Outcome] = field(default_factory=dict)
    explained: dict[Scenario, Known] = field(default_factory=dict)  # for each outcome that failed
    let_off: dict[Told, Known] = field(default_factory=dict)  # faults that the runs are now read without

    @property
    def baselines(self) -> Baselines:
        assert self.runs.baselines
        return self.runs.baselines

    @property
    def repeat(self) -> int:
        return self.composer.request.repeat

    @property
    def is_blocked(self) -> bool:
        return any(not known.is_excused for known in self.known)

    def read_runs_with(self, baselines: Baselines) -> None:
        self.runs = self.runs.against(baselines)

    def told_of(self, known: Known) -> Told:
        return Told.of(known.attempt, known.scenario, self.baselines.alone)

    def known_behind(self, fault: Attempt, scenario: Scenario) -> Known | None:
        """For a fault that was let off."""
        told = self.baselines.told_as(fault, scenario)
        return self.let_off[told] if told else None

    def settle(self, scenarios: Sequence[Scenario], times: int) -> list[Outcome | None]:
        """Run each scenario, and after each fault what is left of it. Return each one's last outcome, if it ran."""
        last: list[Outcome | None] = [None] * len(scenarios)
        pending = dict(enumerate(scenarios))
        for _ in range(_MOST_FAULTS_IN_ONE_SCENARIO):
            running = {}
            for index, scenario in pending.items():
                if rest := self._clear_of_errors(scenario):
                    running[index] = rest
            self._run_and_repeat(list(running.values()), times)
            pending = {}
            for index, scenario in running.items():
                known = self._fault_that_cuts_short(scenario, times)
                last[index] = self.outcomes[scenario]
                if known and (rest := self._without(known, scenario, even_one_module=times > self.repeat)):
                    pending[index] = rest
            if not pending:
                break
        else:
            self._give_up_on(next(iter(pending.values())))
        if others := self._without_waived_partners(scenarios):
            self.settle(others, times)
        return last

    def _without_waived_partners(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        """A waived clash with one partner can hide the same with another, which only a larger program would show."""
        clashes = [self.told_of(known).distributions for known in self.known if known.is_excused]
        others = []
        for scenario in scenarios:
            here = [unit for unit in self.units if set(unit.modules) & set(scenario.order)]
            own = {unit.distribution for unit in here if unit.is_own}
            gone = {module for clash in clashes if clash & own for module in modules_of_partners(clash, here)}
            if not gone:
                continue
            rest = self.composer.variant(scenario, [module for module in scenario.order if module not in gone])
            if rest != scenario and not self.is_one_unit(rest):
                others.append(rest)
        return list(dict.fromkeys(others))

    def _run_and_repeat(self, scenarios: Sequence[Scenario], times: int) -> None:
        """Spend repeats only on what passes the first time."""
        first = self.runs.run(scenarios)
        self.runs.run([outcome.scenario for outcome in first if outcome.passed], times)

    def _fault_that_cuts_short(self, scenario: Scenario, times: int) -> Known | None:
        known = self.account_for(scenario)
        if not known and times > 1 and self.outcomes[scenario].passed:  # its fault may have been let off just now
            self.runs.run([scenario], times)
            known = self.account_for(scenario)
        return known or self._death_let_off_in(self.outcomes[scenario])

    def account_for(self, scenario: Scenario) -> Known | None:
        """Explain a scenario that has run, and note its outcome. Return the fault that stops it, if one does."""
        for _ in range(_MOST_FAULTS_IN_ONE_SCENARIO):  # each turn reads the same runs without one more fault
            outcome = self.outcomes[scenario] = self.runs.outcome(scenario)
            if not outcome.failed:
                return None
            if line := line_that_varies_by_chance(outcome, self.runs, self.composer):
                self.read_runs_with(replace(self.baselines, by_chance=self.baselines.by_chance | {line}))
                continue
            if names := names_that_vary(outcome, self.runs, self.baselines):
                self.read_runs_with(replace(self.baselines, varying=self.baselines.varying | names))
                continue
            known = self._already_known(outcome) or self._explain(outcome)
            if self._can_let_off(known):
                self.let_off[self.told_of(known)] = known
                self.read_runs_with(replace(self.baselines, told=tuple(self.let_off)))
                continue
            if known.is_excused:
                known = self._other_fault_in(outcome) or known
            self.outcomes[scenario] = self.runs.outcome(scenario)  # with the runs that confirmed it
            self.explained[scenario] = known
            return known
        self._give_up_on(scenario)
        return None

    def _can_let_off(self, known: Known) -> bool:
        if self.told_of(known) in self.let_off or not ends_nothing(known.attempt):
            return False
        if known.is_excused:
            return True
        # One package's own error still blocks, but it need not keep that package away from the others.
        return len(self.units) > 1 and self.is_one_unit(known.scenario) and known.attempt.status is Status.EXCEPTION

    def is_one_unit(self, scenario: Scenario) -> bool:
        needed = {first for module in scenario.order for first in self.composer.prerequisites.get(module, ())}
        is_plain = not (scenario.unload or scenario.load or scenario.forks or scenario.instruments)
        return is_plain and any(set(scenario.order) <= {*unit.modules, *needed} for unit in self.units)

    def _death_let_off_in(self, outcome: Outcome) -> Known | None:
        """Find an excused crash that cut the shutdown short. A later fault of another package would go unseen."""
        for attempt in outcome.attempts:
            for fault in attempt.let_off:
                if dies_at_shutdown(fault) and (known := self.known_behind(fault, outcome.scenario)):
                    return known
        return None

    def _already_known(self, outcome: Outcome) -> Known | None:
        """Find the known fault behind a failure. An excused one must be the very same, in every run that failed."""
        faults = [attempt for attempt in outcome.attempts if attempt.status.is_fault]
        for known in self.known:
            if known.is_excused:
                is_the_same = all(self.told_of(known).is_like(fault) for fault in faults)
                if is_the_same and set(known.scenario.order) <= set(outcome.scenario.order):
                    return known
            elif known.strikes_in(outcome.scenario) and self.told_of(known) not in self.let_off:
                return known
        return None

    def _explain(self, outcome: Outcome) -> Known:
        known = self._lacks_a_package(outcome) or self._carries_on(outcome)
        if known:
            self.known.append(known)
            return known
        diagnosis = with_blame(diagnose(outcome, self.runs, self.composer, self.units), self.composer, self.units)
        failure = diagnosis.failure
        known = Known(failure.case.scenario, failure.case.attempt, diagnosis.finding)
        self.diagnoses.append(diagnosis)
        self.known.append(known)
        self.outcomes[known.scenario], self.explained[known.scenario] = failure.outcome, known
        if failure.reverse and failure.reverse.attempt.status is known.attempt.status and not known.is_excused:
            self.known.append(replace(known, scenario=failure.reverse.scenario))  # the same fault, from the other side
        self._tell_of_hidden_damage(diagnosis)
        return known

    def _tell_of_hidden_damage(self, diagnosis: Diagnosis) -> None:
        """A partner's or a waived change of a mode hides the same by the release. That shows once it is put back."""
        failure, cause, request = diagnosis.failure, diagnosis.proof.cause, self.composer.request
        if not (request.is_release and cause and isinstance(failure.case.attempt.how, Damage)):
            return
        if failure.case.scenario.experiment:
            return
        if request.is_subject(cause.culprits[0].distribution) and diagnosis.finding.waived is None:
            return
        told = {signature(known.attempt) for known in self.known}
        for experiment in cause.experiments():
            outcome = failure.under(experiment=experiment)
            how = outcome.attempt.how
            if not isinstance(how, Damage) or signature(outcome.attempt) in told:
                continue
            if request.is_subject(culprit_at(how.file, request.inventory).distribution):
                self._explain(outcome)
                return

    def _other_fault_in(self, outcome: Outcome) -> Known | None:
        """Tell of a run that failed somewhere else than every excused fault, and that narrowing passed by."""
        excused = {place_of(known.attempt) for known in self.known if known.is_excused}
        for attempt in outcome.attempts:
            if not attempt.status.is_fault or place_of(attempt) in excused:
                continue
            request = replace(self.composer.request, diagnose=False)
            failure = confirm(Outcome(outcome.scenario, (attempt,)), self.runs, request)
            failure = replace(failure, is_clash=not self.is_one_unit(outcome.scenario))
            finding = finding_of(failure, unknown_cause(failure), Proof(), request)
            self.diagnoses.append(with_blame(Diagnosis(finding, failure, Proof()), self.composer, self.units))
            self.known.append(Known(outcome.scenario, attempt, self.diagnoses[-1].finding))
            if not self.known[-1].is_excused:
                return self.known[-1]
            excused.add(place_of(attempt))
        return None

    def _lacks_a_package(self, outcome: Outcome) -> Known | None:
        scenario, attempt = outcome.scenario, outcome.attempt
        if not (package := package_that_an_exercise_lacks(outcome)) or not attempt.module:
            return None
        hint = "Install it too: name it after `check`, or list it in `test-requires`."
        self.gaps.append(Gap(f"the exercise for {attempt.module} imports {package}, which is not installed", hint))
        self.composer = replace(self.composer, unexercised=self.composer.unexercised | {attempt.module})
        return Known(scenario, attempt, None)

    def _carries_on(self, outcome: Outcome) -> Known | None:
        """Let off a child's or a thread's failure, but only in somebody else's package that really was alone."""
        scenario, incident = outcome.scenario, outcome.attempt
        if not is_incident(incident) or not self.is_one_unit(scenario):
            return None
        if any(unit.is_own and set(unit.modules) & set(scenario.order) for unit in self.units):
            return None
        if self.composer.request.has_start_up_code:  # it runs in every Python, so only a run without it can tell
            return None
        for attempt in (incident, *self.runs.log[scenario]):
            if foreign_imports(scenario, attempt, self.baselines.alone):
                return None
        self.warnings.append(own_incident(incident, scenario, self.composer.request))
        return Known(scenario, incident, self.warnings[-1])

    def _clear_of_errors(self, scenario: Scenario) -> Scenario | None:
        """Take out what is known to stop a scenario. An excused fault is met again, to see that it is the same."""
        for known in self.known:
            if not self._must_be_avoided(known) or not known.strikes_in(scenario):
                continue
            if scenario.order != known.scenario.order and len(known.scenario.order) > 1:
                failing = describe(known.scenario)
                self.not_tried.append(f"Longer orders that contain `{failing}` were left out, since that fails.")
            rest = self._without(known, scenario)
            return self._clear_of_errors(rest) if rest else None
        return scenario

    def _must_be_avoided(self, known: Known) -> bool:
        if known.is_excused or not known.finding or self.told_of(known) in self.let_off:
            return False
        # The composer already leaves out an exercise or a shutdown that fails alone.
        return known.attempt.phase is Phase.IMPORT or not self.is_one_unit(known.scenario)

    def _without(self, known: Known, scenario: Scenario, *, even_one_module: bool = False) -> Scenario | None:
        """Return what is left of a scenario without a fault, or None if that has been run alone already."""
        if known.scenario.unload or known.scenario.load or not known.scenario.order:
            return None
        if scenario.forks and known.scenario.forks:
            gone = known.scenario.order[-1:]
        else:
            gone = self._culprit_modules(known) if known.finding else ()
        rest = self.composer.variant(scenario, [module for module in scenario.order if module not in gone])
        rest = self.composer.clear_of_lone_faults(rest)
        if rest == scenario or not rest.order:
            return None
        is_plain = not rest.unload and not rest.forks and rest.ending in (Ending.ALIVE, Ending.ABRUPT)
        if gone and len(rest.order) == 1 and is_plain and not even_one_module:
            return None
        return rest

    def _culprit_modules(self, known: Known) -> tuple[str, ...]:
        """Choose what to take out. One's own modules go singly, so that their siblings are still tested."""
        order = known.scenario.order
        for unit in self.units:
            siblings = [module for module in unit.modules[1:] if module in order]
            if unit.is_own and siblings and known.is_excused:
                return (siblings[-1],)
        return next((unit.modules for unit in self.units if order[-1] in unit.modules), order[-1:])

    def _give_up_on(self, scenario: Scenario) -> None:
        hint = "Fix some of its faults, and run it again."
        self.gaps.append(Gap(f"`{describe(scenario)}` has too many faults to find them all", hint))
