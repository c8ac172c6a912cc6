"""From a failure to the smallest order that shows it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, groupby

from coimport.engine.composer import Composer
from coimport.engine.failure import Failure, confirm
from coimport.engine.likeness import is_alike, signature
from coimport.engine.orders import Unit, shrink
from coimport.engine.runs import Outcome, Runs
from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.scenarios import Experiment, Scenario
from coimport.rules.evidence.case import Seen
from coimport.rules.evidence.frames import distribution_of_module
from coimport.support.words import some


def narrow(first: Outcome, runs: Runs, composer: Composer, units: Sequence[Unit]) -> Failure:
    """Confirm a failure and shrink it. What fails alone must never be taken for a clash, however rarely it fails."""
    request = composer.request
    failure = confirm(first, runs, request)
    original = failure.case.scenario
    tries = 1 if failure.outcome.always_failed else failure.tries

    def still_fails(order: tuple[str, ...]) -> bool:
        outcome = runs.until_failure(composer.variant(original, order), tries, failure.timeout)
        return is_alike(outcome.attempt, first.attempt)

    if not original.order:
        return failure
    if original.command and still_fails(()):
        return confirm(runs.outcome(composer.variant(original, ())), runs, request)
    scenario = composer.variant(original, _smallest(failure.outcome, units, still_fails))
    failure = confirm(runs.outcome(scenario), runs, request)
    if original.command:  # which passes with nothing imported first
        return replace(failure, is_clash=True)
    parts = _parts_alone(failure, composer, units)
    for part in parts:
        if is_alike(part.attempt, failure.case.attempt):
            return narrow(part, runs, composer, units)
    if len(parts) < 2 and (inner := _among_its_imports(failure, composer)):
        return narrow(inner, runs, composer, [Unit((module,)) for module in inner.scenario.order])
    also_imports = foreign_imports(scenario, failure.case.attempt, failure.case)
    if also_imports and request.diagnose and _are_bystanders(also_imports, failure):
        also_imports = ()
    failure = replace(failure, is_clash=len(parts) > 1, also_imports=also_imports)
    if failure.is_clash and request.diagnose:
        failure = _with_reverse(failure, composer)
    if runs.runner.preload:
        bare = failure.under(experiment=Experiment("without the preloaded library", skips_preload=True))
        failure = replace(failure, without_preload=bare, is_clash=failure.is_clash or bare.passed)
    return failure


def _smallest(
    failure: Outcome, units: Sequence[Unit], still_fails: Callable[[tuple[str, ...]], bool]
) -> tuple[str, ...]:
    """Take out whole units first, since there are far fewer of them than modules."""
    order = failure.scenario.order
    if failure.attempt.phase is Phase.IMPORT and failure.attempt.module in order:
        reached = order[: order.index(failure.attempt.module) + 1]
        if reached == order or still_fails(reached):
            order = reached
    owner = {module: unit for unit in units for module in unit.modules}
    groups = [tuple(modules) for _, modules in groupby(order, owner.get)]
    kept = shrink(groups, lambda chosen: still_fails(tuple(chain(*chosen))))
    smallest = shrink(tuple(chain(*kept)), still_fails)
    for module in smallest:  # a module may have stayed only because it brings its package
        package = module.partition(".")[0]
        if package in order and package not in smallest and owner.get(package) == owner.get(module):
            plainer = tuple(package if name == module else name for name in smallest)
            if still_fails(plainer):
                smallest = plainer
    return smallest


def _parts_alone(failure: Failure, composer: Composer, units: Sequence[Unit]) -> list[Outcome]:
    """Run each part that could clash on its own. Each module of one's own wheel is a part."""
    scenario = failure.case.scenario
    needed = set(chain(*(composer.prerequisites.get(module, ()) for module in scenario.order)))
    owner = {module: unit for unit in units if not unit.is_own for module in unit.modules}
    parts: dict[object, list[str]] = {}
    for module in scenario.order:
        if module not in needed:
            parts.setdefault(owner.get(module, module), []).append(module)
    variants = [composer.variant(scenario, part) for part in parts.values()]
    variants = [variant for variant in variants if variant != scenario]
    failure.runs.run(variants, min(failure.tries, 2), failure.timeout)  # side by side
    return [failure.runs.until_failure(variant, failure.tries, failure.timeout) for variant in variants]


def _are_bystanders(modules: Sequence[str], failure: Failure) -> bool:
    """Say whether an exercise raises the very same exception with empty modules in place of these."""
    attempt = failure.case.attempt
    if attempt.status is not Status.EXCEPTION or attempt.phase is not Phase.EXERCISE:
        return False
    code = "import sys\n"
    for module in modules:
        while module:
            code += f"sys.modules[{module!r}] = type(sys)({module!r})\n"
            module = module.rpartition(".")[0]
    without = failure.under(experiment=Experiment(f"without {some(modules, 3)}", code)).attempt
    return signature(without) == signature(attempt) and without.python_stack == attempt.python_stack


def _with_reverse(failure: Failure, composer: Composer) -> Failure:
    scenario = failure.case.scenario
    backwards = composer.variant(replace(scenario, works_first=()), scenario.order[::-1])
    if backwards.order == scenario.order:
        return failure
    reverse = failure.runs.until_failure(backwards, failure.tries, failure.timeout)
    return replace(failure, reverse=reverse, case=replace(failure.case, reverse=reverse.attempt))


def _among_its_imports(failure: Failure, composer: Composer) -> Outcome | None:
    """Look for two packages that clash behind one import. A release must answer for its own import, though."""
    case, request = failure.case, composer.request
    if request.is_release or not request.diagnose or case.attempt.phase is not Phase.IMPORT:
        return None
    own = {"", *(distribution_of_module(module, case.inventory) for module in case.scenario.order)}
    inner = tuple(name for name in case.attempt.origins if distribution_of_module(name, case.inventory) not in own)
    if len(inner) < 2:
        return None
    outcome = failure.runs.run_one(Scenario(inner), 1, failure.timeout)
    if (outcome.attempt.status, outcome.attempt.how) != (case.attempt.status, case.attempt.how):
        return None
    victim_alone = failure.runs.run_one(Scenario((outcome.attempt.module or inner[-1],)))
    return outcome if victim_alone.passed else None


def foreign_imports(scenario: Scenario, attempt: Attempt, seen: Seen) -> tuple[str, ...]:
    """List what the exercises import of packages that those in the order do not require."""
    expected = {""}
    for module in scenario.order:
        if owner := distribution_of_module(module, seen.inventory):
            expected.update([owner, *seen.process.required_by(owner)])
    imported = dict.fromkeys(chain(*(step.imports for step in attempt.steps)))
    return tuple(module for module in imported if distribution_of_module(module, seen.inventory) not in expected)
