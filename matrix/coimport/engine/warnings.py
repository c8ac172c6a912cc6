"""What the runs of each package alone show, though they pass."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace

from coimport.engine.composer import Composer
from coimport.engine.request import Request
from coimport.engine.unknown import FAILS_ALONE
from coimport.model.attempts import Attempt, Phase
from coimport.model.findings import Finding, Severity
from coimport.model.scenarios import Scenario
from coimport.rules import all_rules
from coimport.rules.evidence.case import Seen
from coimport.rules.evidence.frames import culprits_of


def warnings_from_imports(alone: Seen, composer: Composer) -> Iterator[Finding]:
    for rule in all_rules():
        for finding in rule.in_imports(alone):
            needed = [culprit.distribution for culprit in finding.culprits]
            command = finding.reproduce or composer.request.reproduce(composer.scenario(finding.order or ()), needed)
            yield replace(finding, reproduce=command)


def modules_passed_over(request: Request, passed_over: Mapping[str, str]) -> Iterator[Finding]:
    for package in request.packages:
        name = package.distribution.name
        skipped = [b for b in request.inventory.binaries if b.distribution == name and b.module in passed_over]
        if not skipped or not package.is_own or request.is_release:
            continue
        module = skipped[0].module or ""
        more = f" and {len(skipped) - 1} more of its native modules" if len(skipped) > 1 else ""
        yield Finding(
            "module-passed-over",
            Severity.WARNING,
            f"{module}{more} cannot be imported here, and went untested: {textwrap.shorten(passed_over[module], 200)}",
            tuple(binary.culprit for binary in skipped),
            (module,),
            Phase.IMPORT,
            today="if you use it, install what it needs and check again",
            reproduce=f'python -c "import {module}"',
        )


def own_incident(incident: Attempt, scenario: Scenario, request: Request) -> Finding:
    """Tell of a child or a thread that fails in somebody else's package, when that package is alone."""
    culprits = culprits_of(incident, request.inventory)
    return Finding(
        FAILS_ALONE,
        Severity.WARNING,
        f"{scenario.order[0]} carries on after a failure of its own: {incident.detail}",
        culprits,
        scenario.order[:1],
        incident.phase,
        reproduce=request.reproduce(scenario, [culprit.distribution for culprit in culprits]),
        mechanism="It happens with the package alone, so it is not counted beside other packages either.",
        today="nothing, if the package means to do that",
        stacks=incident.stacks,
        python_stack=incident.python_stack,
        fails_alone=True,
    )
