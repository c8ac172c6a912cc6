"""Ways of watching a process. Each file has an `INSTRUMENT`, and is found by its name."""

import functools
import importlib
import pkgutil
from typing import Any

from coimport.model.scenarios import Scenario
from coimport.probe.instrument import Instrument, Use


@functools.cache
def all_instruments() -> tuple[Instrument[Any], ...]:
    found = []
    for module in pkgutil.iter_modules(__path__):
        found.append(importlib.import_module(f"{__name__}.{module.name}").INSTRUMENT)
    return tuple(found)


def instruments_for(scenario: Scenario) -> list[Instrument[Any]]:
    chosen, named = [], set(scenario.instruments)
    if scenario.experiment:
        named.update(scenario.experiment.instruments)
    for instrument in all_instruments():
        is_default = instrument.use is Use.ALWAYS and not scenario.is_users_own
        is_traced = instrument.use is Use.IN_A_TRACE and scenario.is_trace
        if is_default or is_traced or instrument.name in named:
            chosen.append(instrument)
    return chosen
