"""Puts a scenario into words."""

from collections.abc import Sequence

from coimport.model.scenarios import Ending, Scenario
from coimport.probe.instruments import all_instruments


def describe(scenario: Scenario) -> str:
    if scenario.command:
        words = "the command"
        if scenario.order:
            words += f", with {_listed(scenario.order)} {'used' if scenario.exercises else 'imported'} first"
    elif scenario.load:
        words = f"load {scenario.load}"
    elif scenario.works_first:
        later = [module for module in scenario.order if module not in scenario.works_first]
        words = f"import and use {_listed(scenario.works_first)}, then import {_listed(later)}"
    else:
        words = f"import {_listed(scenario.order)}"
    if scenario.unload:
        words += f", then close {scenario.unload}"
    if scenario.forks:
        words += ", then fork"
    for instrument in all_instruments():
        if instrument.name in scenario.instruments and instrument.action:
            words += f", then {instrument.action}"
    if scenario.ending not in (Ending.ALIVE, Ending.ABRUPT):
        words += f" (ending: {scenario.ending})"
    if len(scenario.only) > 1:
        words += f", with only {' and '.join(scenario.only)} installed"
    if scenario.seed is not None:
        words += f", with PYTHONHASHSEED={scenario.seed}"
    return words


def _listed(modules: Sequence[str]) -> str:
    if len(modules) > 12:
        modules = [*modules[:6], "...", *modules[-5:]]
    return ", ".join(modules)
