"""From the engine's conclusion to the result of `check`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from coimport.checks.inputs import Inputs
from coimport.checks.request import asked_for
from coimport.engine.accounts import exercised_distributions, ledger_of, nothing_loaded
from coimport.engine.candidates import candidates_of
from coimport.engine.conclusion import Conclusion
from coimport.engine.merging import join_hazards
from coimport.engine.orders import Unit
from coimport.engine.request import Request
from coimport.engine.system import describe_system
from coimport.model.binaries import Distribution, Inventory
from coimport.model.findings import Gap, Verdict, ranked
from coimport.model.results import Result
from coimport.plan.packages import Packages
from coimport.probe.prober import Prober
from coimport.rules import judge
from coimport.support.words import some


def result_of(inputs: Inputs, packages: Packages, request: Request, conclusion: Conclusion) -> Result:
    inventory, units, named = packages.inventory, conclusion.units, asked_for(inputs, packages)
    searched = []  # those whose modules had to be found by trying
    if not inputs.options.imports:
        searched = [distribution for distribution in named if not inputs.profiles.modules_of(distribution.name)]
    untested, unimported = _left_out(searched, units, inventory)
    accounted = [*(distribution.name for distribution in named), *packages.dependencies]
    accounted += [unit.distribution for unit in units]
    ledger = ledger_of(request, conclusion.outcomes, accounted, conclusion.passed_over)
    gaps = [*inventory.unreadable, *conclusion.gaps, *untested]
    gaps += nothing_loaded(searched, ledger, conclusion.passed_over)
    if not units:
        gaps.append(Gap("there is no module to import", "Name the modules with --import."))
    hazards = inputs.selection.reproducing(judge(inventory), sorted(packages.given_as_files))
    return Result(
        "check",
        findings=ranked(map(request.waive, join_hazards(conclusion.findings, hazards, conclusion))),
        incomplete=tuple(gaps),
        depth=packages.environment.interpreter.depth,
        gpu=conclusion.gpu,
        modules=tuple(unit.modules[0] for unit in units),
        scenarios=conclusion.records,
        not_tried=(*packages.not_tried, *unimported, *_unloaded(packages, conclusion), *conclusion.not_tried),
        ledger=ledger,
        ran_on=describe_system(packages.environment),
    )


def with_contracts(result: Result, inputs: Inputs, packages: Packages, request: Request, prober: Prober) -> Result:
    from coimport.release.contracts import run_contracts

    command = inputs.selection.command("check", packages.environment.interpreter.target, packages.inventory)
    records, findings, gaps = run_contracts(
        prober, packages.inventory, inputs.profiles, names=None, models=inputs.options.models, command=command
    )
    return replace(
        result,
        contracts=tuple(records),
        findings=ranked([*result.findings, *map(request.waive, findings)]),
        incomplete=(*result.incomplete, *gaps),
    )


def with_remarks(
    result: Result, conclusion: Conclusion, unread: Sequence[str], unimportable: Mapping[str, str]
) -> Result:
    """Say what a pass does not cover."""
    not_tried = [*unread, *result.not_tried]
    for name, error in unimportable.items():
        not_tried.append(f"{name} is only a dependency, and cannot be imported on its own: {error}")
    exercised = exercised_distributions(conclusion.outcomes, conclusion.units)
    idle = [unit.distribution or unit.modules[0] for unit in conclusion.units if unit.distribution not in exercised]
    notes = []
    if idle and result.verdict is Verdict.PASS:
        notes = [f"Only imported, and never called: {some(idle, 12)}. To test real work, add --exercise MODULE=FILE."]
    return replace(result, not_tried=tuple(not_tried), notes=tuple(notes))


def _left_out(
    named: Sequence[Distribution], units: Sequence[Unit], inventory: Inventory
) -> tuple[list[Gap], list[str]]:
    """Tell of what no unit imports: with a gap if its modules all raised, and with a sentence if it has none."""
    tested: set[str] = set()
    for unit in units:
        tested.update([unit.distribution, *unit.modules])
    gaps, sentences = [], []
    for distribution in named:
        if distribution.name in tested:
            continue
        offer = candidates_of(distribution, inventory)
        if tested.intersection((*offer.packages, *offer.other_packages)):  # another distribution claims it too
            continue
        if offer.other_packages:
            hint = f"Pass --import {offer.other_packages[0]} to see why."
            gaps.append(Gap(f"no module of {distribution.name} can be imported", hint))
        else:
            sentences.append(f"{distribution.name} was only scanned, since no module of it was found; see --import.")
    return gaps, sentences


def _unloaded(packages: Packages, conclusion: Conclusion) -> list[str]:
    loaded: set[str] = set()
    for outcome in conclusion.outcomes:
        loaded.update(outcome.attempt.loaded, outcome.attempt.origins.values())
    names = []
    for distribution in packages.inventory.distributions:
        if distribution.name in packages.dependencies and loaded.isdisjoint(distribution.files):
            names.append(distribution.name)
    return [f"These are only dependencies, and nothing loaded them: {some(names, 30)}."] if names else []
