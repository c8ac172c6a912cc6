"""What the runs of each package alone show, though they pass."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from coimport.engine.diagnosis import Diagnosis
from coimport.engine.narrowing import Failure
from coimport.engine.proof import Proof
from coimport.engine.request import Composer, describe
from coimport.engine.runs import Outcome, Runs
from coimport.model.findings import Finding, Observation, Severity
from coimport.model.scenarios import Attempt, Phase
from coimport.rules import all_rules, float_mode_changed
from coimport.rules.evidence.case import Case, Seen
from coimport.rules.evidence.frames import culprits_of


def certain_damage(alone: Sequence[Outcome], runs: Runs, composer: Composer) -> Iterator[Diagnosis]:
    """A changed float mode spoils other packages' results, so it needs no failure to be an error."""
    request, told = composer.request, set()
    for outcome in alone:
        case = _as_case(outcome, runs, composer)
        for cause in (each for each in float_mode_changed.explain(case) if each.culprits not in told):
            told.add(cause.culprits)
            (experiment,) = cause.experiments()
            step = next(
                step for step in outcome.attempt.steps if any(e.file == cause.culprits[0].file for e in step.changes)
            )
            scenario = composer.scenario([step.module])
            (cure,) = runs.run([replace(scenario, experiment=experiment)]) if request.diagnose else (None,)
            is_cured = cure is not None and cure.passed and not float_mode_changed.is_left_changed(cure.attempt)
            rows = [Observation(True, describe(scenario), cause.message.partition(", for every")[0])]
            written = f"run it {experiment.title}; `{request.fix_flag}` writes the files that do this"
            finding = Finding(
                cause.rule,
                Severity.ERROR,
                cause.message,
                cause.culprits,
                scenario.order,
                Phase.IMPORT,
                reproduce=request.reproduce(scenario, [each.distribution for each in cause.culprits]),
                today=written if is_cured else f"{cause.today} (not tried)",
                maintainers=cause.maintainers,
                mechanism=cause.mechanism,
                observations=(*rows, *[Observation(False, experiment.title)] * is_cured),
            )
            failure = Failure(runs, outcome, replace(case, scenario=scenario), passes=1)
            yield Diagnosis(finding, failure, Proof(cause, cure if is_cured else None))


def warnings_from_imports(
    alone: Sequence[Outcome], runs: Runs, composer: Composer, passed_over: Mapping[str, str]
) -> Iterator[Finding]:
    request = composer.request
    seen = Seen([each.attempt for each in alone], request.inventory, runs.runner.locate)
    for finding in (finding for rule in all_rules() for finding in rule.in_imports(seen)):
        needed = [each.distribution for each in finding.culprits]
        yield replace(
            finding, reproduce=finding.reproduce or request.reproduce(composer.scenario(finding.order or ()), needed)
        )
    for outcome in alone:
        for incident in [each for attempt in outcome.attempts for each in attempt.incidents][:1]:
            yield _incident(incident, outcome, composer)
    for package in (each for each in request.packages if each.is_own):
        own = [b for b in request.inventory.binaries if b.distribution == package.distribution.name]
        if skipped := [binary for binary in own if binary.module in passed_over]:
            module = skipped[0].module or ""
            more = f" and {len(skipped) - 1} more of its native modules" if len(skipped) > 1 else ""
            yield Finding(
                "module-passed-over",
                Severity.WARNING,
                f"{module}{more} cannot be imported here, and went untested: "
                f"{textwrap.shorten(passed_over[module], 200)}",
                tuple(binary.culprit for binary in skipped),
                (module,),
                Phase.IMPORT,
                today="if you use it, install what it needs and check again",
                reproduce=f'python -c "import {module}"',
            )


def _as_case(outcome: Outcome, runs: Runs, composer: Composer) -> Case:
    attempt, inventory = outcome.attempt, composer.request.inventory
    return Case([attempt], inventory, runs.runner.locate, scenario=outcome.scenario, trace=lambda: attempt)


def _incident(incident: Attempt, outcome: Outcome, composer: Composer) -> Finding:
    request, scenario = composer.request, outcome.scenario
    culprits = culprits_of(incident, request.inventory)
    return Finding(
        "fails-alone",
        Severity.WARNING,
        f"{scenario.order[0]} carries on after a failure of its own: {incident.detail}",
        culprits,
        scenario.order[:1],
        incident.phase,
        reproduce=request.reproduce(scenario, [each.distribution for each in culprits]),
        mechanism="It happens with the package alone, so it is not counted beside other packages either.",
        today="nothing, if the package means to do that",
        stacks=incident.stacks,
        python_stack=incident.python_stack,
    )
