"""From a failure to a case: the smallest order that shows it, and the experiments that tell causes apart."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, groupby

from coimport.engine.lab import Lab, Trial
from coimport.engine.orders import Unit, shrink
from coimport.model.binaries import Inventory
from coimport.model.scenarios import Attempt, Ending, Phase, Scenario, Status
from coimport.rules.evidence.case import Case, passed

_CONFIRMING_RUNS = 3
_RUNS_FOR_A_RARE_FAULT = 40
_SHORTEST_DEADLINE = 10.0


def narrow(failure: Trial, lab: Lab, units: Sequence[Unit], inventory: Inventory) -> Case:
    lab.run([failure.scenario], _CONFIRMING_RUNS)
    is_rare = failure.failures < failure.runs
    # A pass proves little when the fault itself is rare, and the modules' own faults must not be taken for a clash.
    runs = _RUNS_FOR_A_RARE_FAULT if is_rare else 1
    hangs = failure.attempt.status is Status.HANG
    usual = lab.usual_seconds(failure.scenario)
    timeout = min(lab.prober.timeout, _SHORTEST_DEADLINE + 4 * usual) if hangs else None

    def variant(order: Sequence[str]) -> Scenario:
        made = replace(lab.scenario(order), ending=failure.scenario.ending, unload=failure.scenario.unload)
        return failure.scenario if made.order == failure.scenario.order else made

    def still_fails(order: tuple[str, ...]) -> bool:
        known = lab.trials.get(variant(order))
        is_incidental = known is None or known.incidental
        (trial,) = lab.run([variant(order)], runs, timeout)
        trial.incidental = is_incidental
        return _alike(trial.attempt, failure.attempt)

    scenario = variant(_smallest(failure, units, still_fails))
    (trial,) = lab.run([scenario], _CONFIRMING_RUNS, timeout)
    owners = {unit for unit in units if set(unit.modules) & set(scenario.order)}

    def tried(experiments: dict[str, Scenario]) -> dict[str, Attempt]:
        trials = lab.run(list(experiments.values()), runs, timeout)
        return {name: each.attempt for name, each in zip(experiments, trials, strict=True)}

    case = Case(scenario, trial.attempt, inventory, trial.failures, trial.runs)
    if lab.prober.preload:
        case = replace(case, without_preload=tried({"bare": replace(scenario, preloaded=False)})["bare"])
    if case.at_shutdown and scenario.exercises and scenario.ending is Ending.ALIVE:
        case = replace(case, released=tried({"released": replace(scenario, ending=Ending.RELEASED)})["released"])
    if len(owners) > 1:
        found = tried({"reverse": variant(scenario.order[::-1]), "separated": replace(scenario, separated=True)})
        alone = tried({module: variant([module]) for module in scenario.order})
        case = replace(case, alone=alone, reverse=found["reverse"], separated=found["separated"])
    elif case.without_preload and passed(case.without_preload):
        case = replace(case, alone={scenario.order[-1]: case.without_preload})
    if case.is_clash:
        case = replace(case, traced=lab.run([replace(scenario, traced=True)], 1, timeout and 2 * timeout)[0].attempt)
    return case


def _smallest(failure: Trial, units: Sequence[Unit], still_fails: Callable[[tuple[str, ...]], bool]) -> tuple[str, ...]:
    """Whole units go first, since there are far fewer of them than modules."""
    order = failure.scenario.order
    if failure.attempt.phase is Phase.IMPORT and failure.attempt.module in order:
        reached = order[: order.index(failure.attempt.module) + 1]
        order = reached if reached == order or still_fails(reached) else order
    owner = {module: unit for unit in units for module in unit.modules}
    groups = [tuple(modules) for _, modules in groupby(order, owner.get)]
    kept = shrink(groups, lambda chosen: still_fails(tuple(chain(*chosen))))
    return shrink(tuple(chain(*kept)), still_fails)


def _alike(attempt: Attempt, failure: Attempt) -> bool:
    """Damaged memory can end a process in several ways, but an exception is told by its type and its place."""
    if failure.status is not Status.EXCEPTION:
        return attempt.status is failure.status
    kinds = {each.detail.replace(",", ":").partition(":")[0] for each in (attempt, failure)}
    same_place = attempt.module == failure.module or (failure.extension and attempt.extension == failure.extension)
    return attempt.status is Status.EXCEPTION and len(kinds) == 1 and bool(same_place)
