"""The modules to order, their exercises, and the libraries to unload."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from coimport.engine.candidates import candidates_of
from coimport.engine.orders import Unit
from coimport.engine.request import Request, Role
from coimport.errors import UsageError
from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.findings import Gap
from coimport.model.ledger import LedgerEntry
from coimport.model.scenarios import Exercise
from coimport.peers.profiles import Profiles
from coimport.rules.evidence.frames import distribution_of_module
from coimport.support.files import read_text


def read_exercises(paths: Mapping[str, Path]) -> dict[str, Exercise]:
    exercises = {}
    for module, path in paths.items():
        require_module_name(module)
        source = read_text(path)
        try:
            statements = ast.parse(source).body
        except SyntaxError as error:
            raise UsageError(f"{path}, line {error.lineno}: {error.msg}", "Fix the exercise.") from error
        if not statements:
            raise UsageError(f"the exercise {path} is empty", f"Make it call into {module}, and throw from C++.")
        exercises[module] = Exercise(module, source, str(path.absolute()))
    return exercises


def require_module_name(module: str) -> None:
    if not re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", module):
        raise UsageError(f"{module!r} is not a module's name", "Write it as you would after `import`.")


def units_named(request: Request, found: Sequence[Unit]) -> list[Unit]:
    """Adds the modules that were asked for by name, and those with an exercise, which must not silently go unrun."""
    roles = {each.distribution.name: each.role for each in request.packages}
    units = [*found]

    def add(module: str, default: Role | None) -> None:
        owner = distribution_of_module(module, request.inventory)
        if role := roles.get(owner, default):
            units.append(Unit((module,), owner, role))

    for module in dict.fromkeys(request.imports):
        add(module, Role.PUBLISHED)
    for module in uncovered(request.exercises, units):
        add(module, None if Role.SUBJECT in roles.values() else Role.PUBLISHED)
    return units


def without_metapackages(named: Sequence[Distribution], inventory: Inventory, profiles: Profiles) -> list[Distribution]:
    """One that holds no code stands for what it brings in. A wrapper brings those that fill its own package."""
    installed = {each.name: each for each in inventory.distributions}
    native = {binary.distribution for binary in inventory.binaries}
    found, seen = [], set()

    def visit(each: Distribution) -> None:
        if each.name in seen:
            return
        seen.add(each.name)
        has_code = each.name in native or any(path.endswith(".py") for path in each.files)
        behind = [] if profiles.modules_of(each.name) else [installed[n] for n in each.requires if n in installed]
        found.extend([each] if has_code or not behind else [])
        for other in behind:
            if not has_code or (each.name not in native and _packages_of(each) & _packages_of(other)):
                visit(other)

    for each in named:
        visit(each)
    return found


def _packages_of(distribution: Distribution) -> set[str]:
    return {path.partition("/")[0] for path in distribution.files if path.endswith(".py") and "/" in path} - {
        "bin",
        "..",
    }


def left_out(named: Sequence[Distribution], units: Sequence[Unit], inventory: Inventory) -> tuple[list[Gap], list[str]]:
    """What no unit imports: a gap if its modules all raised, and a sentence if it has none."""
    tested = {name for unit in units for name in (unit.distribution, *unit.modules)}
    gaps, sentences = [], []
    for each in (each for each in named if each.name not in tested):
        offer = candidates_of(each, inventory)
        if tested.intersection((*offer.packages, *offer.other_packages)):  # another distribution claims it too
            continue
        if offer.other_packages:
            hint = f"Pass --import {offer.other_packages[0]} to see why."
            gaps.append(Gap(f"no module of {each.name} can be imported", hint))
        else:
            sentences.append(f"{each.name} was only scanned, since no module of it was found; see --import.")
    return gaps, sentences


def nothing_loaded(
    named: Sequence[Distribution], ledger: Sequence[LedgerEntry], passed_over: Mapping[str, str]
) -> list[Gap]:
    """A package may have modules that fail, but if all of them do, none of its native code was tested."""
    gaps = []
    for each in named:
        own = [entry for entry in ledger if entry.distribution == each.name]
        failed = [entry for entry in own if entry.module in passed_over]
        if failed and not any(entry.was_loaded for entry in own):
            message = f"no native module of {each.name} can be imported: {failed[0].reason}"
            gaps.append(Gap(message, f"Pass --import {failed[0].module} to see why."))
    return gaps


def uncovered(exercised: Collection[str], units: Sequence[Unit]) -> list[str]:
    """Modules with an exercise that no unit would import. Such an exercise must not silently go unrun."""
    imported = [f"{module}." for unit in units for module in unit.modules]
    return [name for name in exercised if not any(module.startswith(f"{name}.") for module in imported)]


def libraries_named(patterns: Sequence[str], inventory: Inventory) -> list[Binary]:
    """Each pattern is a path, a file name or a glob. `plugin` stands for libplugin.so and plugin.dll alike."""
    found = []
    for pattern in patterns:
        matching = [each for each in inventory.binaries if any(fnmatchcase(name, pattern) for name in _names(each))]
        if not matching:
            raise UsageError(f"there is no library {pattern} to unload", "`coimport scan --json FILE` lists them.")
        if all(each.module for each in matching):
            hint = "CPython never unloads one, and healthy ones crash. Name a plain library."
            raise UsageError(f"{pattern} is an extension module, and cannot be unloaded", hint)
        found += [each for each in matching if not each.module]
    return found


def _names(binary: Binary) -> tuple[str, ...]:
    stem = binary.name.partition(".")[0]
    return binary.path, binary.name, stem, stem.removeprefix("lib")
