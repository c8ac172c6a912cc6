"""Baselines, then orders, then other endings. Each failure becomes a finding."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from coimport.engine.diagnosis import describe, diagnose
from coimport.engine.lab import Lab, Trial
from coimport.engine.merging import merge_causes
from coimport.engine.narrowing import narrow
from coimport.engine.orders import Unit, contains, describe_missable, describe_untried, plan_orders
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Gap, Severity
from coimport.model.scenarios import Ending, Phase, Scenario, Status
from coimport.rules.float_mode_changed import float_mode_findings

_MAX_CAUSES_IN_ONE_ORDER = 8


@dataclass(frozen=True)
class Brief:
    """What to investigate. `links` holds the pairs of distributions that the scan links."""

    units: tuple[Unit, ...]
    inventory: Inventory
    reproduce: Callable[[Scenario], str]
    links: Collection[frozenset[str]] = ()
    repeat: int = 1
    endings: tuple[Ending, ...] = ()
    unload: tuple[str, ...] = ()  # paths, as the inventory has them


@dataclass(frozen=True)
class Conclusion:
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]
    not_tried: tuple[str, ...]
    gpu: bool


def investigate(lab: Lab, brief: Brief) -> Conclusion:
    return _Investigation(lab, brief).conclude()


def _is_extra(scenario: Scenario) -> bool:
    return bool(scenario.unload) or scenario.ending not in (Ending.ALIVE, Ending.ABRUPT)


class _Investigation:
    def __init__(self, lab: Lab, brief: Brief) -> None:
        self.lab, self.brief = lab, brief
        self.findings: list[Finding] = []
        self.gaps: list[Gap] = []
        self.not_tried: list[str] = []
        self.explained: list[Scenario] = []

    def conclude(self) -> Conclusion:
        earlier = [trial for trial in self.lab.trials.values() if trial.failed]
        usable = self.run_baselines()
        self.explain_unrepeated(earlier, usable)
        self.run_orders(usable)
        self.run_endings(usable)
        if not self.findings and not self.gaps:
            self.not_tried.append(describe_missable(self.brief.repeat))
        gpu = any("gpu" in trial.attempt.notes for trial in self.lab.trials.values())
        findings = tuple(merge_causes(self.findings))
        return Conclusion(findings, tuple(dict.fromkeys(self.gaps)), tuple(dict.fromkeys(self.not_tried)), gpu)

    def run_baselines(self) -> list[Unit]:
        """The units that can be imported. What else fails alone is kept out of the orders, so it is told once."""
        lab, units = self.lab, self.brief.units
        usable = []
        for unit, trial in zip(units, self.run([lab.scenario(unit.modules) for unit in units]), strict=True):
            for finding in float_mode_findings(trial.attempt, self.brief.inventory):
                self.add(replace(finding, reproduce=self.brief.reproduce(lab.scenario(finding.order or ()))))
            if trial.failed:
                self.explain(trial)
                trial = self.work_around(unit, trial)
            if trial.passed:
                lab.baselines.append(trial.attempt)
                usable.append(unit)
            elif trial.failed and unit.is_peer:
                hint = "Pin a version of it that works here, or declare it absent from this cell."
                self.gaps.append(Gap(f"the peer {unit.modules[0]} cannot be imported: {trial.attempt.detail}", hint))
            elif len(units) > 1:
                self.not_tried.append(f"No order with {unit.modules[0]} was tried, since it does not import alone.")
        return usable

    def explain_unrepeated(self, failures: Sequence[Trial], units: Sequence[Unit]) -> None:
        """A rare fault counts even if it struck only while the modules were being found."""
        told = {module for scenario in self.explained for module in scenario.order}
        for trial in failures:
            required = set(trial.scenario.order) - set(trial.scenario.optional)
            if told.isdisjoint(trial.scenario.order) and any(required <= set(unit.modules) for unit in units):
                self.explain(trial)

    def work_around(self, unit: Unit, trial: Trial) -> Trial:
        while trial.failed and trial.attempt.phase is not Phase.IMPORT and len(self.brief.units) > 1:
            if trial.attempt.phase is Phase.EXERCISE:
                self.lab.unexercised.add(trial.attempt.module or "")
                self.not_tried.append(f"Orders ran without the exercise for {trial.attempt.module}, which fails alone.")
            else:
                self.lab.dying.update(unit.modules)
                self.not_tried.append(f"Orders with {unit.modules[0]} skipped shutdown, since it fails there alone.")
            before, (trial,) = trial, self.run([self.lab.scenario(unit.modules)])
            if trial is before:
                break
        return trial

    def run_orders(self, units: Sequence[Unit]) -> None:
        rounds = plan_orders(units, self.are_linked)
        for orders in rounds:
            self.run_fresh([self.lab.scenario(chain(*(unit.modules for unit in order))) for order in orders])
        pairs = sum(len(order) == 2 for orders in rounds for order in orders)
        self.not_tried += filter(None, [describe_untried(len(units), pairs)])

    def run_endings(self, units: Sequence[Unit]) -> None:
        """Extra evidence, on one order of everything that shuts down cleanly with its objects alive."""
        troubled = self.lab.dying.union(*(scenario.order[-1:] for scenario in self.explained))
        order = [module for unit in units if troubled.isdisjoint(unit.modules) for module in unit.modules]
        if not order:
            return
        alive = self.lab.scenario(order)
        endings = [each for each in self.brief.endings if alive.exercises or each is not Ending.RELEASED]
        scenarios = [replace(alive, ending=ending) for ending in endings]
        self.run_fresh([*scenarios, *(replace(alive, unload=library) for library in self.brief.unload)])

    def run_fresh(self, scenarios: Sequence[Scenario]) -> None:
        """Runs what no known failure already accounts for, and looks behind each new one for the next."""
        for _ in range(_MAX_CAUSES_IN_ONE_ORDER):
            fresh = []
            for scenario in scenarios:
                if (rest := self.without_known_faults(scenario)) and rest not in fresh:
                    fresh.append(rest)
            failures = [trial for trial in self.run(fresh) if trial.failed]
            for trial in failures:
                if self.without_known_faults(trial.scenario) == trial.scenario:
                    self.explain(trial)
            scenarios = [
                trial.scenario for trial in failures if self.without_known_faults(trial.scenario) != trial.scenario
            ]
            if not scenarios:
                return

    def without_known_faults(self, scenario: Scenario) -> Scenario | None:
        """None if what is left has been run already, as a baseline or a pair."""
        shortest = 1 if _is_extra(scenario) else 3
        for known in self.explained:
            applies = known.ending in (Ending.ALIVE, scenario.ending) and known.unload in (None, scenario.unload)
            if applies and (len(known.order) > 1 or _is_extra(known)) and contains(scenario.order, known.order):
                if scenario.order != known.order:
                    self.not_tried.append(
                        f"Longer orders that hold `{describe(known)}` were left out, since that fails."
                    )
                owner = next(unit for unit in self.brief.units if known.order[-1] in unit.modules)
                rest = [module for module in scenario.order if module not in owner.modules]
                if len(rest) < shortest or known.unload:
                    return None
                scenario = replace(self.lab.scenario(rest, scenario.ending), unload=scenario.unload)
        return scenario

    def run(self, scenarios: Sequence[Scenario]) -> list[Trial]:
        trials = self.lab.run(scenarios, self.brief.repeat)
        for trial in trials:
            attempt, what = trial.attempt, describe(trial.scenario)
            if attempt.status is Status.HOST_GAP:
                self.gaps.append(Gap(f"{what}: {attempt.detail}", "Run it on Windows, or with a newer Wine."))
            elif attempt.status is Status.NOT_STARTED:
                hint = "Check the interpreter, and any library to preload."
                self.gaps.append(Gap(f"the probe could not run: {attempt.detail}", hint, attempt.output))
            elif attempt.status is Status.NOT_APPLICABLE:
                self.not_tried.append(f"Unloading is not applicable: {attempt.detail}.")
        return trials

    def explain(self, trial: Trial) -> None:
        case = narrow(trial, self.lab, self.brief.units, self.brief.inventory)
        self.explained.append(case.scenario)
        if case.reverse and case.reverse.status is case.attempt.status:  # the same fault, from the other side
            self.explained.append(replace(case.scenario, order=case.scenario.order[::-1]))
        self.add(diagnose(case, self.brief.reproduce(case.scenario)), asked_for=bool(case.scenario.unload))

    def add(self, finding: Finding, *, asked_for: bool = False) -> None:
        """What peers do among themselves is not the subject's fault, unless the project asked for that very test."""
        peers = {module for unit in self.brief.units if unit.is_peer for module in unit.modules}
        own = {unit.distribution for unit in self.brief.units if not unit.is_peer}
        blames_own = asked_for or any(each.distribution in own for each in finding.culprits)
        if peers.issuperset(finding.order or ()) and not blames_own:
            finding = replace(finding, severity=Severity.WARNING, message=f"among the peers, {finding.message}")
        self.findings.append(finding)

    def are_linked(self, first: Unit, second: Unit) -> bool:
        return (
            first.is_peer != second.is_peer or frozenset((first.distribution, second.distribution)) in self.brief.links
        )
