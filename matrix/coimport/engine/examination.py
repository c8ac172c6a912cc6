"""The engine's steps: find what to import, run each package alone, then run them together."""

from collections.abc import Sequence
from dataclasses import replace

from coimport.engine import promise
from coimport.engine.alone import RunsAlone
from coimport.engine.composer import Composer
from coimport.engine.conclusion import Conclusion
from coimport.engine.describe import describe
from coimport.engine.discovery import discover
from coimport.engine.inquiry import Inquiry
from coimport.engine.links import linked_pairs
from coimport.engine.merging import merge_causes
from coimport.engine.named import units_named
from coimport.engine.orders import EXHAUSTIVE_UP_TO, Unit, describe_missable, orders_of
from coimport.engine.records import Records
from coimport.engine.request import Request
from coimport.engine.roster import borrowers, roster_of, unloaded_libraries
from coimport.engine.runs import Outcome, Runner, Runs
from coimport.engine.unmeasured import load_what_failed
from coimport.engine.warnings import modules_passed_over, warnings_from_imports
from coimport.model.attempts import Phase, Status
from coimport.model.findings import Finding, Severity
from coimport.model.programs import Program, Roster
from coimport.model.records import Excuse
from coimport.model.scenarios import Ending
from coimport.rules import all_rules


def examine(runner: Runner, request: Request, earlier: Conclusion | None = None) -> Conclusion:
    """The runs of an `earlier` examination of the same environment count too, so that none of its failures is lost."""
    runs = Runs.judged(runner, request.inventory, request.subjects)
    if earlier:
        runs = replace(runs, log=earlier.runs.log, slow=earlier.runs.slow, overlaps=earlier.runs.overlaps)
    examination = _Examination(runs, request)
    roster = None
    if request.is_release:
        roster = examination.keep_the_promise()
    else:
        examination.try_orders()
    return examination.conclude(roster)


class _Examination:
    def __init__(self, runs: Runs, request: Request) -> None:
        self.request = request
        self.found = discover(runs.against(None), request)
        self.units = units_named(request, self.found.units)
        self.inquiry = Inquiry(runs, self.found.composer, self.units)
        self.records = Records(self.inquiry, self.found.excused)
        self.alone = RunsAlone(self.inquiry, request, self.units, self.found.failures)

    @property
    def composer(self) -> Composer:
        return self.inquiry.composer

    def try_orders(self) -> None:
        """For `check`: every order of a few packages, and enough orders of many."""
        scenarios = [self.composer.scenario(unit.modules) for unit in self.units]
        passing = self.alone.run(scenarios)
        usable = [unit for unit, outcome in zip(self.units, passing, strict=True) if outcome]
        links = linked_pairs(self.request.inventory) if len(usable) > EXHAUSTIVE_UP_TO else set()
        rounds, untried = orders_of(usable, links)
        for orders in rounds:
            self.inquiry.settle([self.composer.scenario(order) for order in orders], self.request.repeat)
        self.inquiry.not_tried += untried
        self.provoke()
        self.try_other_endings(usable)
        if not self.inquiry.known and not self.inquiry.gaps:
            self.inquiry.not_tried.append(describe_missable(self.request.repeat))

    def try_other_endings(self, units: Sequence[Unit]) -> None:
        """Get extra evidence, on one order of everything that shuts down cleanly with its objects alive."""
        troubled = set(self.composer.dying)
        for known in self.inquiry.known:
            if not (known.is_excused or known.scenario.instruments):
                troubled.update(known.scenario.order[-1:])
        alive = self.composer.scenario(
            name for unit in units if troubled.isdisjoint(unit.modules) for name in unit.modules
        )
        scenarios = [replace(alive, unload=path) for path in self.request.unload]
        for ending in self.request.endings:
            if alive.exercises or ending is not Ending.RELEASED:
                scenarios.append(replace(alive, ending=ending))
        if alive.order:
            self.inquiry.settle(scenarios, self.request.repeat)

    def keep_the_promise(self) -> Roster:
        """For a release: run the promised programs, but for the project's tests, which come later."""
        terms = self.request.terms
        roster = roster_of(self.found, self.units, self.composer)
        alone = list(promise.alone(roster, terms))
        self.alone.run([self.composer.of_program(program) for program in alone])
        programs = [program for program in promise.promised_programs(roster, terms) if not program.runs_tests]
        repeated = [program for program in programs if program.runs > terms.repeat]  # the costly ones come last
        self.run_programs([program for program in programs if program not in repeated])
        roster = replace(roster, borrowers=borrowers(roster, self.request, self.records.promised))
        known = set(programs)
        programs = [program for program in promise.promised_programs(roster, terms) if not program.runs_tests]
        self.run_programs([program for program in programs if program not in known])
        self.provoke()
        self.run_programs(repeated)
        if self.measure_failed_loads():  # the same runs are read again
            self.run_programs([program for program in programs if program not in repeated])
            self.run_programs(repeated)
        roster = replace(roster, unloaded=unloaded_libraries(self.request, self.inquiry.outcomes.values()))
        self.load_libraries([program for program in promise.promised_programs(roster, terms) if program.load])
        self.records.account_for_the_rest()
        return roster

    def run_programs(self, programs: Sequence[Program]) -> None:
        """Run the shortest first, so that a fault is met in a small program and kept out of the larger ones."""
        rounds: dict[tuple[bool, int], list[Program]] = {}
        for program in programs:
            is_extra = program.forks or bool(program.unload) or program.ending is not Ending.ALIVE
            rounds.setdefault((is_extra, min(len(program.order), 4)), []).append(program)
        for _, batch in sorted(rounds.items()):
            times = batch[0].runs
            if self.inquiry.is_blocked:  # no number of repeats would change the verdict
                times = self.request.repeat
            outcomes = self.inquiry.settle([self.composer.of_program(program) for program in batch], times)
            self.records.promised.update(zip(batch, outcomes, strict=True))

    def measure_failed_loads(self) -> bool:
        """Say whether a library that failed behind `try`, as in a fork handler, loads when no partner is there."""
        loadable = set()
        for outcome in load_what_failed(self.inquiry):
            if _is_refused(outcome):
                self.found.excused[outcome.scenario] = Excuse.NEEDS_A_HOST
            elif outcome.passed and outcome.scenario.load:
                loadable.add(outcome.scenario.load)
        if loadable:
            self.inquiry.read_runs_with(replace(self.inquiry.baselines, loadable=frozenset(loadable)))
        return bool(loadable)

    def load_libraries(self, programs: Sequence[Program]) -> None:
        """A plug-in may need its host's symbols, or a driver. So it may be refused, but it must not crash."""
        scenarios = [self.composer.of_program(program) for program in programs]
        for program, outcome in zip(programs, self.inquiry.runs.run(scenarios), strict=True):
            if _is_refused(outcome):
                error = outcome.attempt.error
                self.found.passed_over[program.load] = f"nothing loads it, and it does not load by itself: {error}"
                self.found.excused[outcome.scenario] = Excuse.NEEDS_A_HOST
                self.records.promised[program] = outcome
            else:
                (self.records.promised[program],) = self.inquiry.settle([outcome.scenario], 1)

    def provoke(self) -> None:
        """Run the scenarios by which a rule makes its fault show, without the packages that it has blamed already."""
        alone = self.inquiry.baselines.alone
        for rule in all_rules():
            blamed = set()
            for diagnosis in self.inquiry.diagnoses:
                if diagnosis.finding.rule == rule.name:
                    blamed.add(diagnosis.finding.culprits[0].file)
            rest = alone.of(*(attempt for attempt in alone.attempts if blamed.isdisjoint(attempt.loaded)))
            scenarios = [self.composer.completed(scenario) for scenario in rule.provokes(rest)]
            self.inquiry.settle(scenarios, self.request.repeat)

    def conclude(self, roster: Roster | None) -> Conclusion:
        inquiry = self.inquiry
        for diagnosis in inquiry.diagnoses:  # an error that was let off, so that the rest could run, is still a failure
            if diagnosis.finding.severity is Severity.ERROR:
                inquiry.outcomes[diagnosis.failure.case.scenario] = diagnosis.failure.outcome
        not_tried = inquiry.not_tried
        for scenario in inquiry.runs.slow:
            not_tried.append(f"`{describe(scenario)}` ran out of time once, and was given longer.")
        for module in sorted({str(module) for module, _, _ in inquiry.runs.overlaps.proved}):
            not_tried.append(f"Processes ran one at a time, since {module} cannot be imported by two at once.")
        for outcome in inquiry.outcomes.values():
            if outcome.attempt.status is Status.NOT_APPLICABLE:
                not_tried.append(f"Unloading is not applicable: {outcome.attempt.detail}.")
        excused = {}
        for fault, known in inquiry.let_off.items():
            if known.finding and known.is_excused:
                excused[fault] = known.finding
        dying = set(self.composer.dying)
        for known in inquiry.let_off.values():
            if known.attempt.status is Status.CRASH and known.attempt.phase in (Phase.FINALIZE, Phase.UNLOAD):
                dying.update(known.scenario.order)
        findings = [diagnosis.finding for diagnosis in inquiry.diagnoses]
        return Conclusion(
            findings=tuple(merge_causes([*findings, *self.warnings(findings)])),
            diagnoses=tuple(inquiry.diagnoses),
            gaps=tuple(dict.fromkeys([*inquiry.gaps, *self.records.gaps()])),
            not_tried=tuple(dict.fromkeys(not_tried)),
            units=tuple(self.units),
            outcomes=tuple(inquiry.outcomes.values()),
            records=self.records.all(),
            passed_over=self.found.passed_over,
            dying=frozenset(dying),
            runs=inquiry.runs.against(replace(inquiry.baselines, told=tuple(excused))),
            excused=excused,
            composer=self.composer,
            roster=roster,
        )

    def warnings(self, told: Sequence[Finding]) -> list[Finding]:
        """Gather the warnings, but for those about a package that the same rule has already blamed."""
        blamed = {(finding.rule, finding.culprits[0].distribution) for finding in told}
        warnings = list(self.inquiry.warnings)
        for warning in warnings_from_imports(self.inquiry.baselines.alone, self.composer):
            if not any((warning.rule, culprit.distribution) in blamed for culprit in warning.culprits):
                warnings.append(warning)
        warnings += modules_passed_over(self.request, self.found.passed_over)
        return [self.request.waive(warning) for warning in warnings]


def _is_refused(outcome: Outcome) -> bool:
    error = outcome.attempt.error
    return error is not None and error.type in ("OSError", "FileNotFoundError")
