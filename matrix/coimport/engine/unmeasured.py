"""Finds a measure for the release's libraries that failed to load where no run alone had tried them."""

from dataclasses import replace

from coimport.engine.inquiry import Inquiry
from coimport.engine.narrowing import foreign_imports
from coimport.engine.runs import Outcome
from coimport.model.scenarios import Scenario
from coimport.rules.evidence.frames import distribution_of_module


def load_what_failed(inquiry: Inquiry) -> list[Outcome]:
    """Load each such library after its own wheel's imports, where no peer is installed."""
    seen = inquiry.baselines.alone
    trials: dict[str, Scenario] = {}
    for outcome in list(inquiry.outcomes.values()):
        if not outcome.passed:
            continue
        for path in outcome.attempt.failed_loads:
            binary = seen.binaries.get(path)
            if path in trials or not binary or binary.module or binary.distribution not in seen.release:
                continue
            order = outcome.scenario.order
            own = [name for name in order if distribution_of_module(name, seen.inventory) == binary.distribution]
            if own and not _fails_by_itself(path, inquiry.composer.variant(outcome.scenario, own), inquiry):
                imports = inquiry.composer.scenario(own)
                trials[path] = replace(imports, exercises=(), apart=binary.distribution, load=path)
    return list(inquiry.runs.run(list(trials.values())))


def _fails_by_itself(path: str, scenario: Scenario, inquiry: Inquiry) -> bool:
    """Say whether the load also fails in the same program without its partners."""
    attempt = inquiry.runs.run_one(scenario).attempt
    return path in attempt.failed_loads and not foreign_imports(scenario, attempt, inquiry.baselines.alone)
