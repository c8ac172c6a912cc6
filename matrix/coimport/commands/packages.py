"""The packages that a selection names, installed and read."""

from dataclasses import dataclass

from coimport.commands.selection import Selection, named_in, with_profiles
from coimport.install.environments import provide_environment
from coimport.install.fitting import fitting_wheels
from coimport.install.interpreters import find_interpreter, target_for
from coimport.install.resolve import name_of
from coimport.model.binaries import Distribution, Inventory
from coimport.model.environments import Environment
from coimport.peers.profiles import Profiles
from coimport.scan.inventory import read_environment


@dataclass(frozen=True)
class Packages:
    environment: Environment
    inventory: Inventory
    named: tuple[Distribution, ...] | None  # None for a whole environment
    given_as_files: frozenset[str] = frozenset()  # the distributions that were named by a wheel's path
    not_tried: tuple[str, ...] = ()


def install_packages(selection: Selection, profiles: Profiles) -> Packages:
    environment, lines = _environment(selection, profiles)
    inventory = read_environment(environment.site_dirs, environment.interpreter.target.platform)
    files = frozenset(name_of(line) for line in lines if line.endswith(".whl"))
    if inventory.unreadable and files:
        return Packages(environment, inventory, (), files)
    return Packages(environment, inventory, tuple(named_in(lines, inventory, profiles)) if lines else None, files)


def _environment(selection: Selection, profiles: Profiles) -> tuple[Environment, list[str]]:
    wheels, lines = selection.read()
    if selection.env:
        return selection.existing_environment(), lines
    target = target_for(selection.system, selection.python)
    wheels = fitting_wheels(wheels, target)
    if wheels:
        from coimport.scan.wheels import verify_wheel

        for wheel in wheels:
            verify_wheel(wheel)
    wanted = [*map(str, wheels), *with_profiles(lines, target, profiles)]
    interpreter = find_interpreter(selection.system, selection.python)
    return provide_environment(interpreter, wanted), [*map(str, wheels), *lines]
