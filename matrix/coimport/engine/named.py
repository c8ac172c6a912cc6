"""What the user asks for by name: modules to import, and libraries to unload."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from coimport.engine.orders import Unit
from coimport.engine.request import Request, Role
from coimport.errors import UsageError
from coimport.model.binaries import Binary, Inventory
from coimport.rules.evidence.frames import distribution_of_module


def require_module_name(module: str) -> None:
    if not re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", module):
        raise UsageError(f"{module!r} is not a module's name", "Write it as you would after `import`.")


def units_named(request: Request, found: Sequence[Unit]) -> list[Unit]:
    """Add to the units that were `found` the modules that were asked for, and those that have an exercise."""
    roles = {package.distribution.name: package.role for package in request.packages}
    units = list(found)
    for module in dict.fromkeys(request.imports):
        owner = distribution_of_module(module, request.inventory)
        units.append(Unit((module,), owner, roles.get(owner, Role.PUBLISHED)))
    for module in uncovered(request.exercises, units):
        owner = distribution_of_module(module, request.inventory)
        if owner in roles or not request.is_release:  # a release's config may name only what takes part in it
            units.append(Unit((module,), owner, roles.get(owner, Role.PUBLISHED)))
    return units


def uncovered(exercised: Collection[str], units: Sequence[Unit]) -> list[str]:
    """List the modules with an exercise that no unit would import, so that it would silently go unrun."""
    imported = [f"{module}." for unit in units for module in unit.modules]
    return [name for name in exercised if not any(module.startswith(f"{name}.") for module in imported)]


def libraries_named(patterns: Sequence[str], inventory: Inventory) -> list[Binary]:
    """Find plain libraries by a path, a file name or a glob. `plugin` stands for libplugin.so and plugin.dll alike."""
    found = []
    for pattern in patterns:
        matching = [binary for binary in inventory.binaries if _is_called(binary, pattern)]
        if not matching:
            raise UsageError(f"there is no library {pattern} to unload", "`coimport scan --json FILE` lists them.")
        plain = [binary for binary in matching if not binary.module]
        if not plain:
            hint = "CPython never unloads one, and healthy ones crash. Name a plain library."
            raise UsageError(f"{pattern} is an extension module, and cannot be unloaded", hint)
        found += plain
    return found


def _is_called(binary: Binary, pattern: str) -> bool:
    stem = binary.name.partition(".")[0]
    return any(fnmatchcase(name, pattern) for name in (binary.path, binary.name, stem, stem.removeprefix("lib")))
