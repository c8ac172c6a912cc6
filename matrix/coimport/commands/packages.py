"""The packages that a selection names, installed and read."""

from dataclasses import dataclass

from coimport.commands.selection import Selection, named_in, with_profiles
from coimport.install.environments import provide_environment
from coimport.install.fitting import wheels_for_other_targets
from coimport.install.interpreters import find_interpreter, target_for
from coimport.model.binaries import Distribution, Inventory
from coimport.model.environments import Environment
from coimport.peers.profiles import Profiles
from coimport.scan.inventory import read_environment
from coimport.scan.wheels import verify_wheel


@dataclass(frozen=True)
class Packages:
    environment: Environment
    inventory: Inventory
    named: tuple[Distribution, ...] | None  # None for a whole environment
    given_as_files: frozenset[str] = frozenset()  # the distributions that were named by a wheel's path
    not_tried: tuple[str, ...] = ()


def install_packages(selection: Selection, profiles: Profiles) -> Packages:
    given = selection.requirements
    if selection.env:
        environment, not_tried = selection.existing_environment(), []
    else:
        target = target_for(selection.system, selection.python)
        others = wheels_for_other_targets(given.items, target)
        not_tried = [f"{wheel} was not tested: it was not built for {target}." for wheel in others]
        given = given.with_items(item for item in given.items if item not in others)
        for wheel in given.wheels:
            verify_wheel(wheel)
        wanted = with_profiles(given, target, profiles)
        environment = provide_environment(find_interpreter(selection.system, selection.python), wanted)
    inventory = read_environment(environment.site_dirs, environment.interpreter.target.platform)
    files = frozenset(item.name for item in given.items if item.wheel)
    if inventory.unreadable and files:
        return Packages(environment, inventory, (), files, tuple(not_tried))
    named = tuple(named_in(given.items, inventory, profiles)) if given.items else None
    return Packages(environment, inventory, named, files, tuple(not_tried))
