"""The packages that a selection names, installed and read."""

from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from coimport.errors import UsageError
from coimport.install.environments import provide_environment
from coimport.install.fitting import wheels_for_other_targets
from coimport.install.interpreters import find_interpreter, target_for
from coimport.install.requirements import Need, Requirements
from coimport.model.binaries import Distribution, Inventory
from coimport.model.environments import Environment
from coimport.model.targets import Target
from coimport.peers.profiles import Profiles
from coimport.plan.selection import Selection, named_in, with_profiles
from coimport.scan.inventory import read_environment
from coimport.scan.process import process_of
from coimport.scan.wheels import verify_wheel


@dataclass(frozen=True)
class Packages:
    environment: Environment
    inventory: Inventory
    named: tuple[Distribution, ...] | None  # None for a whole environment
    given_as_files: frozenset[str] = frozenset()  # the distributions that were named by a wheel's path
    not_tried: tuple[str, ...] = ()
    dependencies: frozenset[str] = frozenset()  # pinned in a file only because another package needs them


def install_packages(selection: Selection, profiles: Profiles) -> Packages:
    given = selection.requirements
    if selection.env:
        environment, not_tried = selection.existing_environment(), []
    else:
        target = target_for(selection.system, selection.python)
        _require_python(given, target)
        others = wheels_for_other_targets(given.items, target)
        not_tried = [f"{wheel} was not tested: it was not built for {target}." for wheel in others]
        not_tried += [f"{name} is the lock file's own project, and was not installed." for name in given.applications]
        given = given.with_items(item for item in given.items if item not in others)
        for wheel in given.wheels:
            verify_wheel(wheel)
        wanted = with_profiles(given, target, profiles)
        environment = provide_environment(find_interpreter(selection.system, selection.python), wanted)
    environment = profiles.with_variables(environment)
    inventory = read_environment(environment.site_dirs, environment.interpreter.target.platform)
    files = frozenset(item.name for item in given.items if item.wheel)
    if inventory.unreadable and files:
        return Packages(environment, inventory, (), files, tuple(not_tried))
    if not given.items:
        return Packages(environment, inventory, None, files, tuple(not_tried))
    dependencies = _dependencies(given, inventory)
    asked = [item for item in given.items if item.need is not Need.IMPLIED and item.name not in dependencies]
    named = tuple(named_in(asked, inventory, profiles))
    return Packages(environment, inventory, named, files, tuple(not_tried), dependencies)


def _require_python(given: Requirements, target: Target) -> None:
    if not given.python:
        return
    try:
        pythons = SpecifierSet(given.python)
    except InvalidSpecifier:
        return
    if not any(f"{target.python}.{patch}" in pythons for patch in range(40)):
        message = f"the lock file is for Python {given.python}, and this is {target.python}"
        raise UsageError(message, "Pass the application's version as --python.")


def _dependencies(given: Requirements, inventory: Inventory) -> frozenset[str]:
    """Name the listed packages that another one requires. Packages that only require each other were asked for."""
    listed = {item.name for item in given.items if item.need is Need.LISTED}
    listed -= {item.name for item in given.items if item.need is Need.ASKED}
    process, found = process_of(inventory), set()
    for distribution in inventory.distributions:
        for name in listed.intersection(distribution.requires):
            if distribution.name not in process.required_by(name) or distribution.name not in listed:
                found.add(name)
    return frozenset(found)
