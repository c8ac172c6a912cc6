"""The one way from a failure to a finding: confirm it, shrink it, prove a cause, and put that into words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from coimport.engine.composer import Composer
from coimport.engine.failure import Failure
from coimport.engine.findings import finding_of, observed
from coimport.engine.likeness import is_alike
from coimport.engine.moved_imports import move_imports
from coimport.engine.narrowing import narrow
from coimport.engine.orders import Unit
from coimport.engine.proof import Proof, prove
from coimport.engine.runs import Outcome, Runs
from coimport.engine.unknown import UNEXPLAINED, unknown_cause
from coimport.model.attempts import Phase, Status
from coimport.model.findings import Finding
from coimport.model.scenarios import Scenario
from coimport.rules.evidence.case import Cause
from coimport.rules.evidence.frames import distribution_of_module, places_of


@dataclass(frozen=True)
class Diagnosis:
    finding: Finding
    failure: Failure
    proof: Proof


def diagnose(first: Outcome, runs: Runs, composer: Composer, units: Sequence[Unit] = ()) -> Diagnosis:
    """Explain a failing scenario, be it a list of imports, a project's tests or a user's command."""
    request = composer.request
    if first.scenario.is_users_own and request.diagnose and (found := _from_its_imports(first, runs, composer)):
        return found
    for is_last_try in (False, True):
        failure = narrow(runs.outcome(first.scenario), runs, composer, units)
        failure, proof, cause = _find_cause(failure, experiments=request.diagnose)
        rests_on_passes = proof.cure or cause is not proof.cause or (failure.is_clash and not is_last_try)
        if not (request.diagnose and rests_on_passes and failure.can_be_tested) or failure.recurs():
            break
        # The passes may have been luck. The second try knows the real rate.
    else:
        if failure.case.scenario.is_users_own:
            failure = replace(failure, reverse=None, is_clash=False)
        failure, proof, cause = _find_cause(failure, experiments=False)
    runs.outlook.runs_left = 0
    return Diagnosis(finding_of(failure, cause or unknown_cause(failure), proof, request), failure, proof)


def _find_cause(failure: Failure, *, experiments: bool) -> tuple[Failure, Proof, Cause | None]:
    proof = prove(failure, experiments=experiments)
    if experiments and not proof.cause and (moved := move_imports(failure)):
        cause, reverse = moved
        return replace(failure, reverse=reverse, is_clash=cause.rule == UNEXPLAINED), proof, cause
    return failure, proof, proof.cause


def _from_its_imports(command: Outcome, runs: Runs, composer: Composer) -> Diagnosis | None:
    """Try a command's imports without the command, since they are quick and have no side effects."""
    attempt, inventory = command.attempt, composer.request.inventory
    order = attempt.imports
    if not order or attempt.phase is Phase.EXERCISE or attempt.is_interrupted:
        return None
    if attempt.status is Status.EXCEPTION and not places_of(attempt, inventory):
        return None  # such as a module that is not installed
    runs = replace(runs, deadline=10 + 4 * attempt.seconds)
    # An import that the program expects to fail must not end the scenario.
    tried = runs.run_one(Scenario(order, optional=tuple(module for module in order if module != attempt.module)))
    if not is_alike(tried.attempt, attempt):
        return None
    scenario = Scenario(tuple(module for module in order if module not in tried.attempt.skipped))
    runs.add(scenario, runs.log[tried.scenario][0])
    units = [Unit((module,), distribution_of_module(module, inventory)) for module in scenario.order]
    found = diagnose(runs.outcome(scenario), runs, composer, units)
    rows = [observed("the command", command), *found.finding.observations]
    if found.proof.cure and (experiment := found.proof.cure.scenario.experiment):
        helped = runs.until_failure(replace(command.scenario, experiment=experiment), 2)
        if is_alike(helped.attempt, attempt):
            return None  # the program has this fault for another reason
        rows.append(observed(f"the command, {experiment.title}", helped))
    python_stack = attempt.python_stack or found.finding.python_stack
    return replace(found, finding=replace(found.finding, observations=tuple(rows), python_stack=python_stack))
