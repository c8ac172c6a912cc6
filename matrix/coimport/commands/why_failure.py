"""The part of `coimport why` that only a failing command pays for."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.engine.accounts import ledger_of
from coimport.engine.composer import Composer
from coimport.engine.diagnosis import Diagnosis, diagnose
from coimport.engine.merging import beside_certain_faults
from coimport.engine.records import gap_of, record_of
from coimport.engine.request import Request
from coimport.engine.runs import Runs
from coimport.engine.system import describe_system
from coimport.engine.unknown import COMMAND_FAILED
from coimport.errors import CoimportError
from coimport.model.attempts import Attempt, Phase
from coimport.model.binaries import Inventory
from coimport.model.environments import Environment
from coimport.model.findings import Finding, Gap
from coimport.model.results import Result
from coimport.model.scenarios import Scenario
from coimport.probe.prober import Prober, Recording
from coimport.rules import read_rule
from coimport.rules.evidence.rule import Stage
from coimport.scan.inventory import read_environment
from coimport.support import progress
from coimport.support.arguments import PublicCommand
from coimport.support.files import read_text
from coimport.support.shell import shell_line

_LONGEST_SCRIPT = 60  # lines, to quote in a report
_FRAME = re.compile(r'  File ".*", line \d+, in \S+$')  # an argument that names code which ran is no secret
_UNFINISHED = Gap("interrupted before the cause was tested by experiment", "Run it again for the rest.")


@dataclass(frozen=True)
class WatchedFailure:
    command: PublicCommand
    scenario: Scenario
    attempt: Attempt
    prober: Prober
    inventory: Inventory

    def explained(self, passed: Sequence[Attempt], *, once: bool, fix: Path | None) -> Result:
        environment = self.prober.environment
        result = Result("why", depth=environment.interpreter.depth, ran_on=describe_system(environment))
        if gap := gap_of(self.attempt, "the command"):
            return replace(result, incomplete=(replace(gap, output=self.command.hide_in(gap.output)),))
        runs = Runs.judged(self.prober, self.inventory)
        for attempt in (*passed, self.attempt):
            runs.add(self.scenario, attempt)
        diagnosis, result = self.diagnosed(result, runs, experiments=False)
        if once:
            result = replace(result, not_tried=("The command ran only once, so no cause was tested by experiment.",))
        if once or self.attempt.is_interrupted:
            return self.with_run_count(result)
        progress.share(result if _is_settled(diagnosis) else replace(result, incomplete=(_UNFINISHED,)))
        diagnosis, result = self.diagnosed(result, runs, experiments=True)
        if fix:
            result = self.with_fixes(result, diagnosis, runs, fix)
        return self.with_run_count(result)

    def diagnosed(self, result: Result, runs: Runs, *, experiments: bool) -> tuple[Diagnosis, Result]:
        """Find the cause. Without `experiments`, the command is not run again."""
        request = Request(self.inventory, reproduce=self.reproduce, diagnose=experiments)
        diagnosis = diagnose(runs.outcome(self.scenario), runs, Composer(request))
        diagnosis = replace(diagnosis, finding=self.without_values(diagnosis.finding))
        outcome = runs.outcome(self.scenario)
        record = record_of(outcome, ())
        modules = [step.module for step in outcome.attempt.steps if step.module and step.loaded]
        return diagnosis, replace(
            result,
            findings=beside_certain_faults(diagnosis),
            modules=tuple(dict.fromkeys(modules)),
            scenarios=(replace(record, order=outcome.attempt.imports, detail=self.command.hide_in(record.detail)),),
            ledger=ledger_of(request, (), (), {}, [outcome.attempt]),
        )

    def with_run_count(self, result: Result) -> Result:
        assert self.prober.terminal
        if (times := self.prober.terminal.runs) > 1:  # trying the fixes runs it too
            result = replace(result, notes=(f"The command ran {times} times in all.", *result.notes))
        return result

    def without_values(self, finding: Finding) -> Finding:
        """Take the values of the command's arguments out of all that the command itself said."""
        hide = self.command.hide_in
        return replace(
            finding,
            message=hide(finding.message) if finding.rule == COMMAND_FAILED else finding.message,
            observations=tuple(replace(row, detail=hide(row.detail)) for row in finding.observations),
            output=hide(finding.output),
            python_stack="\n".join(
                line if _FRAME.match(line) else hide(line) for line in finding.python_stack.split("\n")
            ),
        )

    def reproduce(self, scenario: Scenario, needed: Collection[str]) -> str:
        versions = {distribution.name: distribution.version for distribution in self.inventory.distributions}
        pins = [f"{name}=={versions[name]}" for name in dict.fromkeys(needed) if name in versions]
        if scenario.command:
            line = shell_line(self.command.words)
            return f"{shell_line(['pip', 'install', *pins])} && {line}" if pins else line
        target = self.prober.environment.interpreter.target
        words = ["coimport", "check", *pins, "--python", target.python, "--platform", target.platform]
        for module in scenario.order:
            words += ["--import", module]
        return shell_line(words)

    def with_fixes(self, result: Result, diagnosis: Diagnosis, runs: Runs, folder: Path) -> Result:
        from coimport.fixes.remedies import with_fixes
        from coimport.fixes.repair import Repair
        from coimport.fixes.trial import Trial

        if not diagnosis.finding.culprits:
            return with_fixes(result, None, folder, otherwise="no package was found at fault")
        order = diagnosis.finding.order or ()
        others = [Scenario(part) for part in (order, order[::-1], *zip(order)) if part]
        trial = Trial(runs, [diagnosis], [self.scenario, *others], hide=self.command.hide_in)
        return with_fixes(result, Repair(trial, self.prober, self.inventory, script=self.script()), folder)

    def script(self) -> str:
        """Return the program, if the command is `python FILE` and the file is short."""
        program, *arguments = self.command.words
        if not Path(program).name.startswith("python") or len(arguments) != 1:
            return ""
        try:
            source = read_text(Path(arguments[0]))
        except CoimportError:
            return ""
        return source if source.count("\n") <= _LONGEST_SCRIPT else ""


def _is_settled(diagnosis: Diagnosis) -> bool:
    """Say whether one run has proved a cause that no experiment could come ahead of."""
    proof = diagnosis.proof
    if not (proof.cause and proof.is_unrivalled):
        return False
    # In any other phase, the imports alone may yet show a clash behind the way in which the process dies.
    return read_rule(proof.cause.rule).stage is Stage.SHARED_STATE or diagnosis.finding.phase is Phase.EXERCISE


def watched_failure(
    command: Sequence[str], scenario: Scenario, recording: Recording, watcher: Prober, environment: Environment
) -> WatchedFailure:
    """Read the recording again, now that the packages' folders are known."""
    inventory = read_environment(environment.site_dirs, environment.interpreter.target.platform)
    elsewhere = {Path(binary.location): binary.path for binary in inventory.binaries if binary.location}
    prober = Prober(environment, watcher.timeout, elsewhere=elsewhere, terminal=watcher.terminal)
    return WatchedFailure(PublicCommand.of(command), scenario, prober.judge(scenario, recording), prober, inventory)
