"""`coimport why`: watch a command, and if it fails, find the cause."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.errors import IncompleteError, UsageError
from coimport.hosts.commands import first_guess
from coimport.hosts.terminal import INPUT_HINT, INPUT_NOT_KEPT, Terminal
from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.environments import Environment
from coimport.model.records import ScenarioRecord
from coimport.model.results import Result
from coimport.model.scenarios import Command, Ending, Scenario
from coimport.model.targets import host_target
from coimport.probe.prober import Prober, Recording
from coimport.probe.standalone.event_log import UNWRITABLE


@dataclass(frozen=True)
class WhyOptions:
    timeout: float | None = None
    repeat: int = 1
    once: bool = False  # only watch: never run the command again
    fix: Path | None = None


def why(command: Sequence[str], options: WhyOptions, before_rerun: Callable[[], None] = lambda: None) -> Result:
    _validate(command, options)
    words, guess = first_guess(command, host_target())
    terminal = Terminal(is_for_one_run=options.once)
    watcher, scenario = Prober(guess, options.timeout, terminal=terminal), Scenario((), command=Command(words))
    passed: list[Attempt] = []
    for turn in range(options.repeat):
        if turn == 1:
            before_rerun()
        with watcher.record(scenario) as recording:
            environment = _environment_of(recording, watcher, command)
            attempt = watcher.judge(scenario, recording)
            if attempt.status is not Status.PASS or attempt.incidents:
                from coimport.commands.why_failure import watched_failure

                failure = watched_failure(command, scenario, recording, watcher, environment)
                break
        passed.append(attempt)
        if attempt.is_interrupted and options.repeat > 1:
            raise KeyboardInterrupt
    else:
        return _clean(passed, environment, options)
    if not terminal.can_run_again:
        result = failure.explained(passed, once=True, fix=None)
        return replace(result, notes=(f"The command was not run again, as {INPUT_NOT_KEPT}. {INPUT_HINT}",))
    if not passed and not options.once and not attempt.is_interrupted:
        before_rerun()
    return failure.explained(passed, once=options.once, fix=options.fix)


def _validate(command: Sequence[str], options: WhyOptions) -> None:
    if not command:
        raise UsageError("there is no command to run", "Put it after --, as in: coimport why -- python app.py")
    if options.repeat < 1 or not (options.timeout is None or 0 < options.timeout < 1e6):
        raise UsageError("--repeat and --timeout must be above zero", "Give a number of runs, and of seconds.")
    if options.once and (options.repeat > 1 or options.fix):
        raise UsageError("--repeat and --fix run the command again, and --once forbids that", "Leave one of them out.")
    if options.fix:
        from coimport.fixes.folder import claim

        claim(options.fix)


def _environment_of(recording: Recording, watcher: Prober, command: Sequence[str]) -> Environment:
    """That of the Python which loaded the most, where the command started several."""
    from coimport.probe.events import read_logs

    logs = [log for log in read_logs(recording.logs, str) if log.python]
    if not logs:
        if UNWRITABLE in recording.exit.output:
            raise IncompleteError("coimport could not write its log", "Check the temporary folder and its free space.")
        hint = "coimport follows CPython 3.8 or newer, unless it has -I, -E or -S, or the command replaces PYTHONPATH."
        raise UsageError(f"{command[0]} started no Python that could be watched", hint)
    main = max(logs, key=lambda log: (bool(log.faults or log.raised), len(log.origins)))
    folders = [
        Path(watcher.host.local(each)) for log in (main, *logs) if log.python == main.python for each in log.path
    ]
    sites = tuple(each for each in dict.fromkeys(folders) if any(each.glob("*.*-info")))
    guess, python = watcher.environment.interpreter, Path(watcher.host.local(main.python))
    interpreter = replace(
        guess, target=replace(guess.target, python=".".join(map(str, main.version))), executable=python
    )
    return Environment(interpreter, python.parent.parent, python, sites, python.parent)


def _clean(attempts: Sequence[Attempt], environment: Environment, options: WhyOptions) -> Result:
    from coimport.engine.system import describe_system

    steps = attempts[0].steps
    modules = tuple(dict.fromkeys(step.module for step in steps if step.phase is Phase.IMPORT and step.loaded))
    hint = "" if options.repeat > 1 else " If it fails only now and then, add --repeat N."
    result = Result(
        "why",
        depth=environment.interpreter.depth,
        modules=modules,
        scenarios=(ScenarioRecord(modules, Ending.ALIVE, Status.PASS, len(attempts), 0),),
        ran_on=describe_system(environment),
        notes=(f"The command ended cleanly{f' in all {options.repeat} runs' * (options.repeat > 1)}.{hint}",),
    )
    if options.fix:
        from coimport.fixes.remedies import with_fixes

        return with_fixes(result, None, options.fix)
    return result
