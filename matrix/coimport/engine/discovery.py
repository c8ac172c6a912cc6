"""Finds the modules to import for distributions, by trying what their files offer."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from coimport.engine.candidates import Candidates, candidates_of
from coimport.engine.lab import Lab, Trial
from coimport.engine.orders import Unit
from coimport.model.binaries import Distribution, Inventory
from coimport.model.findings import Finding, Severity
from coimport.model.scenarios import Attempt, Phase, Scenario, Status

_FEW = 3


@dataclass
class Discovered:
    units: list[Unit] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def discover(
    lab: Lab, distributions: Sequence[Distribution], inventory: Inventory, *, strict: Collection[str] = ()
) -> Discovered:
    """A package is imported, and then each native module that it did not load itself.

    Many packages ship a native module that needs something optional, so one that raises is only passed over, with a
    warning. That does not hold for the few modules of a `strict` distribution, or when none of them imports.
    """
    offers = {each.name: candidates_of(each, inventory) for each in distributions}
    firsts = _try(lab, {name: (offer.packages, offer.other_packages) for name, offer in offers.items()})
    found, wanted, separate = Discovered(), {}, {}
    for name, offer in offers.items():
        base = _imported(firsts.get(name))
        loaded = firsts[name].attempt.loaded if name in firsts else ()
        lazy = tuple(each.module or "" for each in offer.natives if each.path not in loaded and each.module not in base)
        if name in firsts and firsts[name].failed and firsts[name].attempt.phase is Phase.IMPORT:
            lazy = ()
        if 0 < len(lazy) <= _FEW and name in strict:
            separate[name] = lazy
        wanted[name] = (base, () if name in separate else lazy)
    seconds = _try(lab, {name: modules for name, modules in wanted.items() if modules[1]})
    seconds = {name: _past_fatal_extras(lab, trial, offers[name]) for name, trial in seconds.items()}
    for name, (base, _) in wanted.items():
        modules = _imported(seconds[name]) if name in seconds else base
        if name in seconds and (skipped := seconds[name].attempt.skipped):
            if _loaded_any(offers[name], seconds[name].attempt):
                found.findings.append(_passed_over(offers[name], dict(skipped)))
            else:
                modules = (*modules, next(iter(skipped)))
        groups: list[tuple[str, ...]] = [(module,) for module in separate[name]] if name in separate else [modules]
        if name in separate and base and not all(module.startswith(f"{base[0]}.") for module in separate[name]):
            groups.insert(0, base)
        found.units += [Unit(group, name) for group in groups if group]
    return found


def _try(lab: Lab, wanted: dict[str, tuple[tuple[str, ...], tuple[str, ...]]]) -> dict[str, Trial]:
    scenarios: dict[str, Scenario] = {
        name: replace(lab.scenario((*required, *optional)), optional=optional)
        for name, (required, optional) in wanted.items()
        if required or optional
    }
    return dict(zip(scenarios, lab.run(list(scenarios.values())), strict=True))


def _past_fatal_extras(lab: Lab, trial: Trial, offer: Candidates) -> Trial:
    """A large package can hold a private module that only its own code knows when to load, or one Wine cannot."""
    crashed: dict[str, str] = {}
    while not trial.passed and trial.attempt.phase is Phase.IMPORT and len(offer.natives) > _FEW > len(crashed):
        module, scenario = trial.attempt.module or "", trial.scenario
        is_excused = trial.attempt.status is Status.HOST_GAP or module.rpartition(".")[2].startswith("_")
        if module not in scenario.optional or not is_excused:
            break
        crashed[module] = trial.attempt.detail
        del lab.trials[scenario]  # it is told as a warning, and is no scenario of the result
        (trial,) = lab.run([replace(scenario, order=tuple(each for each in scenario.order if each != module))])
    return replace(trial, attempt=replace(trial.attempt, skipped={**crashed, **trial.attempt.skipped}))


def _imported(trial: Trial | None) -> tuple[str, ...]:
    """Without the optional modules that raised, and those that an earlier one had already brought in."""
    if trial is None:
        return ()
    attempt, scenario = trial.attempt, trial.scenario
    idle = {step.module for step in attempt.steps if step.phase is Phase.IMPORT and not step.loaded} - {attempt.module}
    dropped = {*attempt.skipped, *(module for module in scenario.optional if "." in module and module in idle)}
    return tuple(module for module in scenario.order if module not in dropped)


def _loaded_any(offer: Candidates, attempt: Attempt) -> bool:
    return any(each.path in attempt.loaded and each.module not in attempt.skipped for each in offer.natives)


def _passed_over(offer: Candidates, skipped: dict[str, str]) -> Finding:
    module, error = next(iter(skipped.items()))
    more = f" and {len(skipped) - 1} more of its native modules" if len(skipped) > 1 else ""
    return Finding(
        "module-passed-over",
        Severity.WARNING,
        f"{module}{more} cannot be imported here, and went untested: {textwrap.shorten(error, 200)}",
        tuple(binary.culprit for binary in offer.natives if binary.module in skipped),
        (module,),
        Phase.IMPORT,
        today="if you use it, install what it needs and check again",
        reproduce=f'python -c "import {module}"',
    )
