"""Each package alone, then orders, then other endings. Each failure becomes a finding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from coimport.engine import accounts
from coimport.engine.comparison import Baselines, is_incident
from coimport.engine.diagnosis import Diagnosis, diagnose
from coimport.engine.discovery import discover
from coimport.engine.links import linked_pairs
from coimport.engine.merging import merge_causes
from coimport.engine.modules import units_named
from coimport.engine.narrowing import Failure, foreign_imports, narrow
from coimport.engine.orders import EXHAUSTIVE_UP_TO, Unit, contains, describe_missable, orders_of
from coimport.engine.quiet_faults import certain_damage, warnings_from_imports
from coimport.engine.request import Composer, Request, Role, describe
from coimport.engine.runs import Outcome, Runner, Runs
from coimport.model.findings import Finding, Gap, Severity
from coimport.model.scenarios import Ending, Phase, Scenario, ScenarioRecord, Status
from coimport.rules.evidence.case import Seen

_MOST_CAUSES_IN_ONE_ORDER = 8


@dataclass(frozen=True)
class Conclusion:
    findings: tuple[Finding, ...]  # waived, and one for each cause
    diagnoses: tuple[Diagnosis, ...]
    gaps: tuple[Gap, ...]
    not_tried: tuple[str, ...]
    units: tuple[Unit, ...]
    outcomes: tuple[Outcome, ...]  # the scenarios as a user would run them, without the experiments
    passed_over: dict[str, str]
    dying: frozenset[str]  # modules that fail at shutdown alone
    runs: Runs

    @property
    def gpu(self) -> bool:
        return any("gpu" in attempt.notes for each in self.outcomes for attempt in each.attempts)

    @property
    def records(self) -> tuple[ScenarioRecord, ...]:
        return tuple(accounts.record_of(outcome, self.units) for outcome in self.outcomes)


def examine(runner: Runner, request: Request) -> Conclusion:
    return _Examination(Runs(runner), request).conclude()


def _is_extra(scenario: Scenario) -> bool:
    return bool(scenario.unload) or scenario.tests_translators or scenario.ending not in (Ending.ALIVE, Ending.ABRUPT)


class _Examination:
    def __init__(self, runs: Runs, request: Request) -> None:
        self.runs, self.request = runs, request
        self.found = discover(runs, Composer(request))
        self.composer = Composer(request, self.found.prerequisites)
        self.units = units_named(request, self.found.units)
        self.outcomes: dict[Scenario, Outcome] = {}
        self.diagnoses: list[Diagnosis] = []
        self.explained: dict[Scenario, Finding] = {}
        self.gaps: list[Gap] = []
        self.not_tried: list[str] = []

    def conclude(self) -> Conclusion:
        usable, alone = self.run_alone()
        self.runs = self.runs.against(Baselines(tuple(a for e in alone for a in e.attempts), self.request.inventory))
        for diagnosis in certain_damage(alone, self.runs, self.composer):
            self.add(diagnosis)
        self.run_orders(usable)
        self.run_translators(usable)
        self.run_endings(usable)
        if not self.diagnoses and not self.gaps:
            self.not_tried.append(describe_missable(self.request.repeat))
        self.not_tried += [f"`{describe(each)}` ran out of time once, and was given longer." for each in self.runs.slow]
        warnings = warnings_from_imports(alone, self.runs, self.composer, self.found.passed_over)
        told = {(each.finding.rule, each.finding.culprits[0].distribution) for each in self.diagnoses}
        warnings = (each for each in warnings if not any((each.rule, c.distribution) in told for c in each.culprits))
        return Conclusion(
            tuple(merge_causes([*(each.finding for each in self.diagnoses), *map(self.request.waive, warnings)])),
            tuple(self.diagnoses),
            tuple(dict.fromkeys(self.gaps)),
            tuple(dict.fromkeys(self.not_tried)),
            tuple(self.units),
            tuple(self.outcomes.values()),
            self.found.passed_over,
            self.composer.dying,
            self.runs,
        )

    def run_alone(self) -> tuple[list[Unit], list[Outcome]]:
        """The units that can be imported, and their runs."""
        usable, alone = [], []
        for unit, outcome in zip(
            self.units, self.run([self.composer.scenario(u.modules) for u in self.units]), strict=True
        ):
            earlier = (each for each in self.found.failures if each.scenario.order[0] in unit.modules)
            if failure := (outcome if outcome.failed else next(earlier, None) or self.incident_in_company(outcome)):
                self.explain(failure)
                outcome = self.work_around(unit, outcome)
            if outcome.passed:
                usable.append(unit)
                alone.append(outcome)
            elif outcome.failed and unit.is_peer:
                hint = "In `peers`, pin a version of it that works here, or add a marker that leaves this cell out."
                self.gaps.append(Gap(f"the peer {unit.modules[0]} cannot be imported: {outcome.attempt.detail}", hint))
            elif len(self.units) > 1:
                self.not_tried.append(f"No order with {unit.modules[0]} was tried, since it does not import alone.")
        return usable, alone

    def incident_in_company(self, outcome: Outcome) -> Outcome | None:
        """A child's or a thread's failure is let off only if the package really was alone."""
        seen = Seen(outcome.attempts, self.request.inventory, self.runs.runner.locate)
        attempts = [each for attempt in outcome.attempts if attempt.incidents for each in (attempt, *attempt.incidents)]
        if not any(foreign_imports(outcome.scenario, attempt, seen) for attempt in attempts):
            return None
        return self.runs.against(Baselines((), self.request.inventory)).outcome(outcome.scenario)

    def work_around(self, unit: Unit, outcome: Outcome) -> Outcome:
        """What fails alone is kept out of the orders, so that it hides no clash."""
        while outcome.failed and outcome.attempt.phase is not Phase.IMPORT and len(self.units) > 1:
            module, composer = outcome.attempt.module or "", self.composer
            if outcome.attempt.phase is Phase.EXERCISE:
                self.composer = replace(composer, unexercised=composer.unexercised | {module})
                self.not_tried.append(f"Orders ran without the exercise for {module}, which fails alone.")
                if unit.is_peer:
                    hint = "Pin a version of it that works here, or give it an exercise that does."
                    self.gaps.append(Gap(f"the exercise for the peer {module} fails: {outcome.attempt.detail}", hint))
            else:
                self.composer = replace(composer, dying=composer.dying.union(unit.modules))
                self.not_tried.append(f"Orders with {unit.modules[0]} skipped shutdown, since it fails there alone.")
            before, (outcome,) = outcome, self.run([self.composer.scenario(unit.modules)])
            if outcome.scenario == before.scenario:
                break
            if outcome.failed:
                self.explain(outcome)
        return outcome

    def run_orders(self, units: Sequence[Unit]) -> None:
        links = linked_pairs(self.request.inventory) if len(units) > EXHAUSTIVE_UP_TO else set()
        rounds, untried = orders_of(units, links)
        for orders in rounds:
            self.run_fresh([self.composer.scenario(order) for order in orders])
        self.not_tried += untried

    def run_translators(self, units: Sequence[Unit]) -> None:
        """Needs no exercise: the translators that several wheels share are handed each standard exception."""
        blamed = {
            each.finding.culprits[0].file for each in self.diagnoses if each.finding.rule == "exception-translator"
        }
        loaded = {unit: self.runs.outcome(self.composer.scenario(unit.modules)) for unit in units}
        loaded = {
            unit: each for unit, each in loaded.items() if each.attempts and blamed.isdisjoint(each.attempt.loaded)
        }
        if order := accounts.sharing_translators(loaded, self.request.inventory):
            both = [
                self.composer.scenario(each, Ending.ABRUPT) for each in (order, order[::-1])[: 1 + (len(order) < 3)]
            ]
            self.run_fresh([replace(each, exercises=(), tests_translators=True) for each in both])

    def run_endings(self, units: Sequence[Unit]) -> None:
        """Extra evidence, on one order of everything that shuts down cleanly with its objects alive."""
        troubled = self.composer.dying.union(
            *(each.order[-1:] for each in self.explained if not each.tests_translators)
        )
        clean = [unit for unit in units if troubled.isdisjoint(unit.modules)]
        owners = {each.path: each.distribution for each in self.request.inventory.binaries}
        subjects = dict.fromkeys(unit.distribution for unit in units if unit.role is Role.SUBJECT)
        scenarios = []
        for subject in subjects or [""]:
            group = [unit for unit in clean if not subject or unit.distribution == subject or unit.is_peer]
            alive = self.composer.scenario(module for unit in group for module in unit.modules)
            endings = [each for each in self.request.endings if alive.exercises or each is not Ending.RELEASED]
            # Each library is closed beside the subject that ships it; a peer's, beside every subject.
            closed = [path for path in self.request.unload if owners[path] == subject or owners[path] not in subjects]
            scenarios += [*(replace(alive, ending=e) for e in endings), *(replace(alive, unload=p) for p in closed)]
        self.run_fresh([each for each in scenarios if each.order])

    def run_fresh(self, scenarios: Sequence[Scenario]) -> None:
        """Runs what no known failure already accounts for, and looks behind each new one for the next."""
        for _ in range(_MOST_CAUSES_IN_ONE_ORDER):
            fresh = list(dict.fromkeys(filter(None, map(self.without_known_faults, scenarios))))
            failures = [outcome for outcome in self.run(fresh) if outcome.failed]
            for outcome in failures:
                if self.without_known_faults(outcome.scenario) == outcome.scenario:
                    self.explain(outcome)
            scenarios = [e.scenario for e in failures if self.without_known_faults(e.scenario) != e.scenario]
            if not scenarios:
                return
        if any(map(self.without_known_faults, scenarios)):
            hint = "Fix some of its faults, and run it again."
            self.gaps.append(Gap(f"`{describe(scenarios[0])}` has too many faults to find them all", hint))

    def without_known_faults(self, scenario: Scenario) -> Scenario | None:
        """None if what is left has been run already, alone or as a pair."""
        for known, finding in self.explained.items():
            same_end = known.ending in (Ending.ALIVE, scenario.ending) and known.unload in (None, scenario.unload)
            applies = scenario.tests_translators if known.tests_translators else same_end
            if scenario.tests_translators and not known.tests_translators:
                applies = finding.phase is Phase.IMPORT
            if not (applies and (len(known.order) > 1 or _is_extra(known)) and contains(scenario.order, known.order)):
                continue
            if scenario.order != known.order:
                self.not_tried.append(
                    f"Longer orders that contain `{describe(known)}` were left out, since that fails."
                )
            rest = self.composer.scenario(self.without_culprit(scenario, known, finding), scenario.ending)
            is_done = not _is_extra(scenario) and len(rest.order) < 2
            if is_done or not rest.order or known.unload or contains(rest.order, known.order):
                return None
            exercises = rest.exercises if scenario.exercises else ()
            scenario = replace(
                rest, exercises=exercises, unload=scenario.unload, tests_translators=scenario.tests_translators
            )
        return scenario

    def without_culprit(self, scenario: Scenario, known: Scenario, finding: Finding) -> list[str]:
        """A waived fault of one module must not take its siblings out of the test."""
        siblings = [m for unit in self.units if unit.is_own for m in unit.modules[1:] if m in known.order]
        owner = next((unit.modules for unit in self.units if known.order[-1] in unit.modules), known.order[-1:])
        gone = siblings[-1:] if siblings and finding.severity is not Severity.ERROR else owner
        return [module for module in scenario.order if module not in gone]

    def run(self, scenarios: Sequence[Scenario]) -> list[Outcome]:
        outcomes = self.runs.run(scenarios, self.request.repeat)
        for outcome in outcomes:
            attempt = outcome.attempt
            self.outcomes[outcome.scenario] = outcome
            self.gaps += filter(None, [accounts.gap_of(attempt, describe(outcome.scenario))])
            if attempt.status is Status.NOT_APPLICABLE:
                self.not_tried.append(f"Unloading is not applicable: {attempt.detail}.")
        return outcomes

    def explain(self, outcome: Outcome) -> None:
        is_first = self.runs.baselines is None and is_incident(outcome.attempt)
        runs = self.runs.against(Baselines((), self.request.inventory)) if is_first else self.runs

        def narrowed() -> Failure:
            return narrow(runs.outcome(outcome.scenario), runs, self.composer, self.units)

        failure = narrowed()
        self.outcomes[outcome.scenario] = runs.outcome(outcome.scenario)
        if failure.case.scenario in self.explained:
            return
        diagnosis = diagnose(failure, self.request, narrowed)
        failure = diagnosis.failure
        self.outcomes[failure.case.scenario] = failure.outcome
        finding = self.explained[failure.case.scenario] = self.add(diagnosis)
        reverse = failure.reverse
        if reverse and reverse.attempt.status is failure.case.attempt.status and finding.waived is None:
            self.explained[reverse.scenario] = finding  # the same fault, from the other side

    def add(self, diagnosis: Diagnosis) -> Finding:
        """What peers do among themselves is not the subject's fault, unless the project asked for that very test."""
        finding, failure = diagnosis.finding, diagnosis.failure
        peers = {module for unit in self.units if unit.is_peer for module in unit.modules}
        own = {unit.distribution for unit in self.units if not unit.is_peer}
        blames_own = failure.case.scenario.unload or any(each.distribution in own for each in finding.culprits)
        if peers.issuperset(finding.order or ()) and not blames_own:
            finding = replace(finding, severity=Severity.WARNING, message=f"among the peers, {finding.message}")
        finding = self.request.waive(finding)
        self.diagnoses.append(replace(diagnosis, finding=finding))
        return finding
