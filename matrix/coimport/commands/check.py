"""`coimport check`: install, scan, probe, diagnose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from coimport.commands.packages import Packages, install_packages
from coimport.commands.selection import Selection
from coimport.engine import modules
from coimport.engine.discovery import Discovered
from coimport.engine.investigation import Brief, investigate
from coimport.engine.lab import Lab
from coimport.engine.links import linked_pairs
from coimport.engine.merging import join_hazards
from coimport.engine.orders import EXHAUSTIVE_UP_TO
from coimport.errors import UnreadableError, UsageError
from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.config import Config
from coimport.model.findings import Gap, ranked
from coimport.model.results import Result
from coimport.model.scenarios import Ending, Scenario
from coimport.peers.profiles import Profiles, load_profiles
from coimport.probe.prober import Prober
from coimport.rules import judge
from coimport.scan.inventory import read_library
from coimport.support.shell import shell_line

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


def check(selection: Selection, options: CheckOptions) -> Result:
    _validate(options)
    profiles, exercises = load_profiles(options.profiles), modules.read_exercises(options.exercises)
    preloaded = [_read_preloaded(path, selection) for path in options.preload]
    packages = install_packages(selection, profiles)
    environment, installed, own_wheels = packages.environment, packages.inventory, sorted(packages.given_as_files)
    target = environment.interpreter.target
    if installed.unreadable and own_wheels:  # bad input, not a fault to explain
        return Result("check", incomplete=installed.unreadable)
    inventory = replace(installed, binaries=(*installed.binaries, *preloaded))
    prober = Prober(environment, options.timeout, [Path(binary.path) for binary in preloaded])
    lab = Lab(prober, modules.exercise_finder(exercises, profiles, inventory))

    named = modules.without_metapackages(packages.named or (), installed, profiles)
    found = _find_modules(packages, named, options, lab, installed, profiles)
    units = (*found.units, *modules.units_named(modules.uncovered(exercises, found.units), installed))
    unload = tuple(library.path for library in modules.libraries_named(options.unload, installed))
    command = selection.command("check", target, installed)
    links = linked_pairs(installed) if len(units) > EXHAUSTIVE_UP_TO else set()
    brief = Brief(units, inventory, _reproducer(command, options), links, options.repeat, options.endings, unload)
    conclusion = investigate(lab, brief)

    searched = [] if options.imports else [each for each in named if not profiles.modules_of(each.name)]
    untested, unimported = modules.left_out(searched, units, installed)
    gaps = [*installed.unreadable, *conclusion.gaps, *untested]
    if not units:
        gaps.append(Gap("there is no module to import", "Name the modules with --import."))
    result = Result(
        "check",
        findings=join_hazards(
            [*conclusion.findings, *found.findings], selection.reproducing(judge(installed), own_wheels)
        ),
        incomplete=tuple(gaps),
        depth=environment.interpreter.depth,
        gpu=conclusion.gpu,
        modules=tuple(unit.modules[0] for unit in units),
        scenarios=lab.records(),
        not_tried=(*packages.not_tried, *unimported, *conclusion.not_tried),
    )
    return _with_contracts(result, prober, installed, profiles, options, command) if options.contracts else result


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


def _find_modules(
    packages: Packages,
    chosen: list[Distribution],
    options: CheckOptions,
    lab: Lab,
    inventory: Inventory,
    profiles: Profiles,
) -> Discovered:
    if options.imports:
        return Discovered(modules.units_named(options.imports, inventory))
    if packages.named is None:
        native = {binary.distribution for binary in inventory.binaries if not binary.name.endswith(".exe")}
        chosen = [each for each in inventory.distributions if each.name in native]
    return modules.units_of(chosen, lab, inventory, profiles, strict=packages.given_as_files)


def _reproducer(command: list[str], options: CheckOptions) -> Callable[[Scenario], str]:
    def reproduce(scenario: Scenario) -> str:
        flags = [("--import", module) for module in scenario.order]
        flags += [("--exercise", f"{e.module}={options.exercises[e.module]}") for e in scenario.exercises if e.path]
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
