"""The part of `coimport why` that only a failing command pays for."""

import contextlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.engine.accounts import gap_of, ledger_of, record_of
from coimport.engine.comparison import Baselines
from coimport.engine.diagnosis import Diagnosis
from coimport.engine.programs import diagnose_program, imports_of
from coimport.engine.remedies import Trial
from coimport.engine.request import Request
from coimport.engine.runs import Runs
from coimport.engine.system import describe_system
from coimport.errors import CoimportError
from coimport.model.binaries import Inventory
from coimport.model.environments import Environment
from coimport.model.findings import Finding, Severity
from coimport.model.results import Result
from coimport.model.scenarios import Attempt, Scenario
from coimport.probe.prober import Prober, Recording
from coimport.rules import file_collision
from coimport.scan.inventory import read_environment
from coimport.support.files import read_text
from coimport.support.shell import shell_line

_LONGEST_SCRIPT = 60  # lines, to quote in a report


@dataclass(frozen=True)
class WatchedFailure:
    command: Sequence[str]
    scenario: Scenario
    attempt: Attempt
    prober: Prober
    inventory: Inventory

    def explained(self, passed: Sequence[Attempt], *, once: bool, fix: Path | None) -> Result:
        environment = self.prober.environment
        result = Result("why", depth=environment.interpreter.depth, ran_on=describe_system(environment))
        if gap := gap_of(self.attempt, "the command"):
            return replace(result, incomplete=(gap,))
        runs = Runs(self.prober, Baselines((), self.inventory))
        for attempt in (*passed, self.attempt):
            runs.add(self.scenario, attempt)
        request = Request(self.inventory, reproduce=self.reproduce, diagnose=not (once or self.attempt.is_interrupted))
        diagnosis = diagnose_program(runs.outcome(self.scenario), runs, request)
        outcome = runs.outcome(self.scenario)
        modules = tuple(step.module for step in outcome.attempt.steps if step.module and step.loaded)
        result = replace(
            result,
            findings=self.with_collisions(diagnosis),
            modules=tuple(dict.fromkeys(modules)),
            scenarios=(replace(record_of(outcome, ()), order=imports_of(outcome.attempt)),),
            ledger=ledger_of(request, (), (), {}, [outcome.attempt]),
            not_tried=("The command ran only once, so no cause was tested by experiment.",) * once,
        )
        if fix and request.diagnose:
            result = self.with_fixes(result, diagnosis, runs, fix)
        assert self.prober.terminal
        times = self.prober.terminal.runs  # trying the fixes runs it too
        return replace(result, notes=(f"The command ran {times} times in all.",) * (times > 1) + result.notes)

    def with_collisions(self, diagnosis: Diagnosis) -> tuple[Finding, ...]:
        """Two packages that overwrote each other's files come first only if the failure points at them."""
        finding, attempt = diagnosis.finding, diagnosis.failure.case.attempt
        used, places = (
            {*attempt.loaded, *attempt.origins.values(), *attempt.failed_loads},
            set(attempt.python_files[:1]),
        )
        places.update(each.file for each in finding.culprits)
        before, after = [], []
        for collision in file_collision.RULE.in_files(self.inventory):
            names = {each.distribution for each in collision.culprits}
            first, *others = (set(each.files) for each in self.inventory.distributions if each.name in names)
            shared = first.intersection(*others)
            top = collision.culprits[0].file.partition("/")[0].partition(".")[0]
            is_named = re.search(rf"\b{re.escape(top)}\b", f"{attempt.detail} {attempt.python_stack}")
            if collision.severity is Severity.ERROR and shared & used:
                if not diagnosis.proof.cause and (shared & places or is_named):
                    before.append(collision)
                else:
                    after.append(replace(collision, severity=Severity.WARNING))
        if before and finding.rule == "command-failed":
            finding = replace(finding, message=finding.message.replace("no clash", "no other clash"))
        return *before, finding, *after

    def reproduce(self, scenario: Scenario, needed: Collection[str]) -> str:
        versions = {each.name: each.version for each in self.inventory.distributions}
        pins = [f"{name}=={versions[name]}" for name in dict.fromkeys(needed) if name in versions]
        if scenario.command:
            is_private = Path(self.command[0]).is_absolute()
            line = shell_line([Path(self.command[0]).name if is_private else self.command[0], *self.command[1:]])
            return f"{shell_line(['pip', 'install', *pins])} && {line}" if pins else line
        target = self.prober.environment.interpreter.target
        imports = (word for module in scenario.order for word in ("--import", module))
        return shell_line(
            ["coimport", "check", *pins, "--python", target.python, "--platform", target.platform, *imports]
        )

    def with_fixes(self, result: Result, diagnosis: Diagnosis, runs: Runs, folder: Path) -> Result:
        from coimport.commands.fix import Repair, with_fixes

        if not diagnosis.finding.culprits:
            return with_fixes(result, None, folder, otherwise="no package was found at fault")
        order = diagnosis.finding.order or ()
        others = [Scenario(each) for each in (order, order[::-1], *zip(order)) if each]
        trial = Trial(runs, [diagnosis], [self.scenario, *others])
        return with_fixes(result, Repair(trial, self.prober, self.inventory, script=self.script()), folder)

    def script(self) -> str:
        if not re.match("python", Path(self.command[0]).name):
            return ""
        with contextlib.suppress(CoimportError):
            match list(self.command[1:]):
                case ["-c", source]:
                    return source
                case [path] if (source := read_text(Path(path))).count("\n") <= _LONGEST_SCRIPT:
                    return source
        return ""


def watched_failure(
    command: Sequence[str], scenario: Scenario, recording: Recording, watcher: Prober, environment: Environment
) -> WatchedFailure:
    """Reads the recording again, now that the packages' folders are known."""
    inventory = read_environment(environment.site_dirs, environment.interpreter.target.platform)
    elsewhere = {Path(each.location): each.path for each in inventory.binaries if each.location}
    prober = Prober(environment, watcher.timeout, elsewhere=elsewhere, terminal=watcher.terminal)
    return WatchedFailure(command, scenario, prober.judge(scenario, recording), prober, inventory)
