"""Tells an exception or a name that a neighbour changed from one that varies by itself."""

from dataclasses import replace

from coimport.engine.comparison import Baselines
from coimport.engine.composer import Composer
from coimport.engine.runs import Outcome, Runs
from coimport.model.attempts import Attempt
from coimport.model.faults import LostNames, OtherException

_RUNS_TO_SEE_CHANCE = 20
_RUNS_TO_SEE_NAMES_VARY = (2, 8)
_MOST_COUNTED = 10000


def line_that_varies_by_chance(outcome: Outcome, runs: Runs, composer: Composer) -> tuple[str, int] | None:
    """Return the module and the line, if it raises the other type alone too, or the usual type in company."""
    how, module = outcome.attempt.how, outcome.attempt.module or ""
    if not isinstance(how, OtherException) or how.uncaught or not how.line:
        return None
    alone = composer.scenario([name for name in outcome.scenario.order if f"{name}.".startswith(f"{module}.")])
    for scenario, telling in ((alone, how.raised), (outcome.scenario, how.usual)):
        for times in range(4, _RUNS_TO_SEE_CHANCE + 1, 4):
            histories = {_history(attempt, module, how) for attempt in runs.run_one(scenario, times).attempts}
            if any(set(history) == {telling} for history in histories):
                return module, how.line
            # A line in a loop may raise both in every run, in an order that varies.
            if scenario is alone and len(histories) > 1 and any(telling in history for history in histories):
                return module, how.line
    return None


def names_that_vary(outcome: Outcome, runs: Runs, baselines: Baselines) -> set[tuple[str, str]]:
    """Run a module alone again. Return the names that are then missing, such as one with a pid in it, by file."""
    how, path = outcome.attempt.how, outcome.attempt.extension
    if not isinstance(how, LostNames) or not path:
        return set()
    alone = next((scenario for scenario in baselines.measures if path in runs.log[scenario][0].names), None)
    if not alone:
        return set()
    varying = set()
    for times in _RUNS_TO_SEE_NAMES_VARY:
        runs.run([alone], times)
        for attempt in runs.log[alone]:
            for module in attempt.names:
                varying |= {(module, name) for name in baselines.names_lost_by(module, attempt)}
        if varying.issuperset((path, name) for name in how.names):
            break
    # A run that failed in another way is no measure.
    without_them = runs.against(replace(baselines, varying=baselines.varying | varying))
    return varying if without_them.outcome(alone).passed else set()


def _history(attempt: Attempt, module: str, how: OtherException) -> tuple[str, ...]:
    """List which of the two types a run raised at that line: in order, and then as counted on all threads."""
    history = []
    for step in attempt.steps:
        if step.module != module:
            continue
        at_line = [thrown for thrown in step.thrown if thrown.line == how.line]
        for thrown in sorted(step.thrown_counts, key=repr):
            if thrown.line == how.line:
                at_line += [thrown] * min(step.thrown_counts[thrown], _MOST_COUNTED)
        for thrown in at_line:
            history += [name for name in (how.raised, how.usual) if name in (thrown.type, thrown.full_name)]
    return tuple(history)
