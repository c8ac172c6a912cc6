"""`coimport check`: install, scan, probe, diagnose."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from coimport.commands.packages import Packages, install_packages
from coimport.commands.project_here import with_project_here
from coimport.commands.selection import Selection
from coimport.engine import modules
from coimport.engine.accounts import exercised_distributions, ledger_of
from coimport.engine.examination import Conclusion, examine
from coimport.engine.merging import join_hazards
from coimport.engine.request import Composer, Package, Request, Role
from coimport.engine.system import describe_system
from coimport.errors import UnreadableError, UsageError
from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.config import Config
from coimport.model.findings import Gap, Severity, Verdict, ranked
from coimport.model.results import Result
from coimport.model.scenarios import Ending, Scenario
from coimport.peers.profiles import Profiles, load_profiles
from coimport.probe.prober import Prober
from coimport.rules import judge
from coimport.scan.inventory import read_library
from coimport.scan.process import process_of
from coimport.support.shell import shell_line
from coimport.support.words import some

if TYPE_CHECKING:
    from coimport.commands.fix import Repair

_MOST_PINS = 8  # in a reproduction, before those that play no part are left out
_PRELOADED = "--preload"


@dataclass(frozen=True)
class CheckOptions:
    imports: tuple[str, ...] = ()
    exercises: Mapping[str, Path] = field(default_factory=dict)
    preload: tuple[Path, ...] = ()
    repeat: int = Config.repeat
    timeout: float = Config.timeout
    endings: tuple[Ending, ...] = Config.endings
    unload: tuple[str, ...] = ()
    contracts: bool = False
    models: tuple[Path, ...] = ()
    profiles: tuple[Path, ...] = ()
    diagnose: bool = True  # False: say only whether it fails, and whether alone
    fix: Path | None = None


@dataclass(frozen=True)
class Checked:
    """A result, with what `--fix` needs to go on from it."""

    result: Result
    prober: Prober | None = None
    request: Request | None = None
    conclusion: Conclusion | None = None


def check(selection: Selection, options: CheckOptions) -> Result:
    if options.fix is None:
        return run_check(selection, options).result
    from coimport.commands import fix

    fix.claim(options.fix)
    checked = run_check(selection, options)
    return fix.with_fixes(checked.result, _repair(checked, selection, options), options.fix)


def _repair(checked: Checked, selection: Selection, options: CheckOptions) -> "Repair | None":
    from coimport.commands.fix import Repair
    from coimport.engine.remedies import Trial

    if not (checked.prober and checked.request and (conclusion := checked.conclusion)):
        return None

    def passes_with(pins: Mapping[str, str]) -> bool | None:
        repeat = max([options.repeat, *(min(each.failure.passes, 10) for each in errors)])
        for times in dict.fromkeys([1, repeat]):
            quick = replace(options, diagnose=False, repeat=times)
            verdict = run_check(replace(selection, pins=tuple(pins.items())), quick).result.verdict
            if verdict is not Verdict.PASS:
                return None if verdict is Verdict.INCOMPLETE else False
        return True

    errors = [each for each in conclusion.diagnoses if each.finding.severity is Severity.ERROR]
    # The failures kept the longest orders from running, and a remedy must pass those too.
    everything = [module for unit in conclusion.units for module in unit.modules]
    whole = [Composer(checked.request).scenario(order) for order in (everything, everything[::-1])]
    scenarios = [*(each.scenario for each in conclusion.outcomes), *whole]
    items, installed = selection.requirements.items, {each.name for each in checked.request.inventory.distributions}
    return Repair(
        Trial(conclusion.runs, errors, list(dict.fromkeys(scenarios))),
        checked.prober,
        checked.request.inventory,
        [item.name for item in items if item.name in installed],
        frozenset(item.name for item in items if item.wheel or item.url),
        None if selection.env else passes_with,
        selection.requirements.options,
        {item.name: item.specifier for item in items if not item.specifier.startswith("==") or "*" in item.specifier},
    )


def run_check(selection: Selection, options: CheckOptions) -> Checked:
    _validate(options)
    profiles, exercises = load_profiles(options.profiles), modules.read_exercises(options.exercises)
    preloaded = [_read_preloaded(path, selection) for path in options.preload]
    packages = install_packages(selection, profiles)
    environment, installed, own_wheels = packages.environment, packages.inventory, sorted(packages.given_as_files)
    if installed.unreadable and own_wheels:  # bad input, not a fault to explain
        return Checked(Result("check", incomplete=installed.unreadable))
    elsewhere = {Path(each.location): each.path for each in installed.binaries if each.location}
    prober = Prober(environment, options.timeout, [Path(binary.path) for binary in preloaded], elsewhere=elsewhere)
    named = modules.without_metapackages(packages.named or (), installed, profiles)
    names = {each.name for each in installed.distributions}
    request = Request(
        replace(installed, binaries=(*installed.binaries, *preloaded)),
        _packages(packages, named, profiles) if not options.imports else (),
        options.imports,
        exercises,
        lambda module: profiles.exercise_for(module, names),
        _reproducer(selection, packages, options),
        options.repeat,
        options.endings,
        tuple(library.path for library in modules.libraries_named(options.unload, installed)),
        diagnose=options.diagnose,
    )
    request, unread = with_project_here(request)
    conclusion = examine(prober, request)

    units = conclusion.units
    searched = [] if options.imports else [each for each in named if not profiles.modules_of(each.name)]
    untested, unimported = modules.left_out(searched, units, installed)
    ledger = ledger_of(
        request,
        conclusion.outcomes,
        [*(e.name for e in named), *(e.distribution for e in units)],
        conclusion.passed_over,
    )
    gaps = [
        *installed.unreadable,
        *conclusion.gaps,
        *untested,
        *modules.nothing_loaded(searched, ledger, conclusion.passed_over),
    ]
    if not units:
        gaps.append(Gap("there is no module to import", "Name the modules with --import."))
    result = Result(
        "check",
        findings=join_hazards(conclusion.findings, selection.reproducing(judge(installed), own_wheels), conclusion),
        incomplete=tuple(gaps),
        depth=environment.interpreter.depth,
        gpu=conclusion.gpu,
        modules=tuple(unit.modules[0] for unit in units),
        scenarios=conclusion.records,
        not_tried=(*unread, *packages.not_tried, *unimported, *conclusion.not_tried),
        ledger=ledger,
        ran_on=describe_system(environment),
    )
    if options.contracts:
        command = selection.command("check", environment.interpreter.target, installed)
        result = _with_contracts(result, prober, installed, profiles, options, command)
    return Checked(replace(result, notes=_only_imported(result, conclusion)), prober, request, conclusion)


def _validate(options: CheckOptions) -> None:
    if options.repeat < 1 or not 0 < options.timeout < 1e6:
        raise UsageError("--repeat and --timeout must be above zero", "Give a number of runs, and of seconds.")
    for module in options.imports:
        modules.require_module_name(module)


def _read_preloaded(path: Path, selection: Selection) -> Binary:
    try:
        binary = read_library(path.absolute())
    except UnreadableError as error:
        raise UsageError(error.message, error.hint) from error
    if binary.platform is not selection.system:
        raise UsageError(f"{path} is a {binary.platform} library", f"Pass --platform {binary.platform}.")
    return replace(binary, distribution=_PRELOADED)


def _packages(packages: Packages, chosen: list[Distribution], profiles: Profiles) -> tuple[Package, ...]:
    if packages.named is None:
        native = {binary.distribution for binary in packages.inventory.binaries if not binary.name.endswith(".exe")}
        chosen = [each for each in packages.inventory.distributions if each.name in native]
    roles = dict.fromkeys(packages.given_as_files, Role.WHEEL)
    return tuple(Package(e, roles.get(e.name, Role.PUBLISHED), profiles.modules_of(e.name)) for e in chosen)


def _only_imported(result: Result, conclusion: Conclusion) -> tuple[str, ...]:
    exercised = exercised_distributions(conclusion.outcomes, conclusion.units)
    names = [unit.distribution or unit.modules[0] for unit in conclusion.units if unit.distribution not in exercised]
    if not names or result.verdict is not Verdict.PASS:
        return ()
    return (f"Only imported, and never called: {some(names, 12)}. To test real work, add --exercise MODULE=FILE.",)


def _reproducer(
    selection: Selection, packages: Packages, options: CheckOptions
) -> Callable[[Scenario, Collection[str]], str]:
    def reproduce(scenario: Scenario, needed: Collection[str]) -> str:
        command = selection.command("check", packages.environment.interpreter.target, packages.inventory, needed)
        if needed and len(selection.requirements.items) > _MOST_PINS and not selection.env:
            kept = {name for each in needed for name in process_of(packages.inventory).required_by(each)}
            command = [word for word in command if "==" not in word or word.partition("==")[0] in kept]
        flags = [("--import", module) for module in scenario.order]
        flags += [
            ("--exercise", f"{e.module}={options.exercises.get(e.module, e.path)}")
            for e in scenario.exercises
            if e.path
        ]
        flags += [("--preload", str(path)) for path in options.preload]
        flags += [("--profile", str(path)) for path in options.profiles]
        flags += [("--unload", scenario.unload)] if scenario.unload else []
        flags += [("--ending", scenario.ending)] if scenario.ending is Ending.DAEMON else []
        flags += [("--repeat", str(options.repeat))] if options.repeat != Config.repeat else []
        flags += [("--timeout", f"{options.timeout:g}")] if options.timeout != Config.timeout else []
        return shell_line([*command, *(word for flag in flags for word in flag)])

    return reproduce


def _with_contracts(
    result: Result, prober: Prober, inventory: Inventory, profiles: Profiles, options: CheckOptions, command: list[str]
) -> Result:
    from coimport.commands.contracts import run_contracts

    records, findings, gaps = run_contracts(
        prober, inventory, profiles, names=None, models=options.models, command=command
    )
    return replace(
        result,
        contracts=tuple(records),
        findings=ranked([*result.findings, *findings]),
        incomplete=(*result.incomplete, *gaps),
    )
