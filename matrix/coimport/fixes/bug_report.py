"""The bug report, with a reproduction that was run as a maintainer would run it."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from coimport.engine.diagnosis import Diagnosis
from coimport.engine.system import describe_system
from coimport.errors import CoimportError, IncompleteError
from coimport.fixes.folder import REPORT, FixFolder
from coimport.fixes.repair import Repair
from coimport.fixes.scripts import scripts_for
from coimport.hosts.base import Exit, Launch
from coimport.hosts.choose import host_for
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.attempts import Attempt, Status
from coimport.model.environments import Environment
from coimport.model.faults import OtherException
from coimport.model.results import Remedy
from coimport.report.upstream import Reproduction, as_published, trial_words, upstream_report
from coimport.rules.evidence.frames import distribution_of_module
from coimport.support import progress
from coimport.support.files import local_path

_MOST_RUNS = 20
_SECONDS = 60.0
_TRACEBACK = "Traceback (most recent call last)"


def write_bug_report(repair: Repair, folder: FixFolder) -> Iterator[Remedy]:
    progress.announce("trying the bug report's script in a fresh environment")
    system = describe_system(repair.prober.environment)
    reports, trials = [], []
    for error in _distinct(repair.trial.errors):
        reproduction = _reproduce(error, repair)
        reports.append(upstream_report(error.finding, reproduction, system))
        trials.append(trial_words(reproduction))
        if repair.script and reproduction.script == as_published(repair.script):
            trials.append("That script is your own, so read it before you share the report.")
    file = folder.free_name(REPORT)
    folder.write_text(file, " -->\n" + "\n".join(dict.fromkeys(reports)))
    yield Remedy(file, True, f"a bug report to paste into the maintainers' tracker. {' '.join(dict.fromkeys(trials))}")


def _distinct(errors: Sequence[Diagnosis]) -> list[Diagnosis]:
    firsts: dict[object, Diagnosis] = {}
    for error in errors:
        firsts.setdefault((error.finding.rule, frozenset(error.finding.culprits)), error)
    return list(firsts.values())


def _reproduce(error: Diagnosis, repair: Repair) -> Reproduction:
    """Find the shortest install line and script that fail as `error` did. Failing that, return the first pair."""
    scripts = [as_published(script) for script in scripts_for(error.failure.case, repair.script)]
    parties = _parties(error, repair)
    with_dependencies = list(parties)
    for name in parties:
        with_dependencies += [
            required for required in error.failure.case.process.required_by(name) if required in repair.distributions
        ]
    # A dependency from a file is named even in the short line: the index may have another package of that name.
    shortest = [name for name in with_dependencies if name in parties or _origin(name, repair)]
    unfailing = []
    for names in dict.fromkeys([tuple(dict.fromkeys(shortest)), tuple(dict.fromkeys(with_dependencies))]):
        pins = tuple(f"{name}=={repair.distributions[name].version}" for name in names)
        try:
            pins = tuple(_installable(name, repair) for name in names)
            environment = _fresh_environment(pins, repair)
        except CoimportError as obstacle:
            unfailing.append(Reproduction(pins, scripts[0], obstacle=obstacle.message))
            continue
        for script in scripts:
            reproduction = _run(pins, script, environment, error, repair)
            if reproduction.has_failed:
                return reproduction
            unfailing.append(reproduction)
    return unfailing[0]


def _parties(error: Diagnosis, repair: Repair) -> list[str]:
    case = error.failure.case
    modules = [*case.scenario.order, *error.failure.also_imports]
    if case.scenario.command:
        modules += [step.module for step in case.attempt.steps if step.module]
    names = repair.parties(error) + [distribution_of_module(module, repair.inventory) for module in modules]
    # A wheel of bare libraries may be needed by one that does not say so.
    loaded = {binary.distribution for binary in case.loaded}
    names = [name for name in repair.named if name in names or name in loaded] + names
    return [name for name in dict.fromkeys(names) if name in repair.distributions]


def _origin(name: str, repair: Repair) -> str:
    """Find the URL that a distribution came from (PEP 610). Empty for one from an index."""
    info = repair.info_folder(name)
    if info is None or name in repair.urls:
        return repair.urls.get(name, "")
    try:
        return str(json.loads((info / "direct_url.json").read_bytes())["url"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""


def _installable(name: str, repair: Repair) -> str:
    url = _origin(name, repair)
    if not url:
        return f"{name}=={repair.distributions[name].version}"
    if not url.endswith(".whl"):
        raise IncompleteError(f"{name} was installed neither from an index nor from a wheel")
    return str(local_path(url)) if url.startswith("file:") else f"{name} @ {url}"


def _fresh_environment(pins: Sequence[str], repair: Repair) -> Environment:
    target = repair.prober.environment.interpreter.target
    interpreter = find_interpreter(target.platform, target.python + target.abi_flags, target.arch)
    return provide_environment(interpreter, [*repair.index_options, *pins])


def _run(
    pins: tuple[str, ...], script: str, environment: Environment, error: Diagnosis, repair: Repair
) -> Reproduction:
    """Run the script with nothing of coimport's in the process, as often as its failure is rare."""
    host = host_for(environment)
    variables = dict(repair.prober.environment.variables) | {"PYTHONDONTWRITEBYTECODE": "1"}
    timeout = error.failure.timeout or repair.prober.timeout or _SECONDS
    most = min(error.failure.passes, _MOST_RUNS)
    for runs in range(1, most + 1):
        with tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as scratch:
            ended = host.run(Launch([host.path(environment.python), "-c", script], variables, Path(scratch), timeout))
        if ended.code == 0:
            continue
        if _ends_like(error.failure.case.attempt, ended):
            return Reproduction(pins, script, runs, has_failed=True)
        return Reproduction(pins, script, runs, other_failure=ended.output.strip().rpartition("\n")[2] or ended.crash)
    return Reproduction(pins, script, most)


def _ends_like(attempt: Attempt, ended: Exit) -> bool:
    """Tell the fault from a script that lacks something, such as a data file or one of the user's modules."""
    if attempt.status is Status.HANG or ended.code is None:
        return attempt.status is Status.HANG and ended.code is None
    if ended.crash or attempt.status is Status.CRASH:
        return bool(ended.crash) and attempt.status is Status.CRASH
    if attempt.status is Status.EXCEPTION:
        if isinstance(attempt.how, OtherException):
            return attempt.how.short_name in ended.output
        return attempt.error is not None and attempt.error.type in ended.output
    return _TRACEBACK not in ended.output
