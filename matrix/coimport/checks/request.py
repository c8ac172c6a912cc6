"""From the installed packages to what the engine is asked to test."""

import functools
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from coimport.checks.inputs import Inputs
from coimport.checks.metapackages import without_metapackages
from coimport.engine.named import libraries_named
from coimport.engine.request import Package, Request, Role
from coimport.model.binaries import Distribution
from coimport.model.scenarios import Scenario
from coimport.plan.packages import Packages
from coimport.probe.prober import Prober
from coimport.scan.process import process_of
from coimport.support.shell import shell_line

_MOST_PINS = 8  # in a reproduction, before those that play no part are left out


def prober_for(inputs: Inputs, packages: Packages) -> Prober:
    elsewhere = {Path(binary.location): binary.path for binary in packages.inventory.binaries if binary.location}
    preload = [Path(binary.path) for binary in inputs.preloaded]
    return Prober(packages.environment, inputs.options.timeout, preload, elsewhere=elsewhere)


def request_for(inputs: Inputs, packages: Packages) -> Request:
    options, inventory = inputs.options, packages.inventory
    installed = {distribution.name for distribution in inventory.distributions}
    return Request(
        replace(inventory, binaries=(*inventory.binaries, *inputs.preloaded)),
        packages=() if options.imports else _packages_to_import(inputs, packages),
        imports=options.imports,
        exercises=inputs.exercises,
        profile_exercise=lambda module: inputs.profiles.exercise_for(module, installed),
        reproduce=functools.partial(_reproduction, inputs, packages),
        repeat=options.repeat,
        endings=options.endings,
        unload=tuple(library.path for library in libraries_named(options.unload, inventory)),
        diagnose=options.diagnose,
    )


def asked_for(inputs: Inputs, packages: Packages) -> list[Distribution]:
    """List the distributions that the user asked for, with each metapackage replaced by what it brings in."""
    return without_metapackages(packages.named or (), packages.inventory, inputs.profiles)


def _packages_to_import(inputs: Inputs, packages: Packages) -> tuple[Package, ...]:
    """Take what was asked for, and every other package of an environment or a lock that has native code."""
    chosen = asked_for(inputs, packages)
    native = {binary.distribution for binary in packages.inventory.binaries if not binary.name.endswith(".exe")}
    for distribution in packages.inventory.distributions:
        is_included = packages.named is None or distribution.name in packages.dependencies
        if is_included and distribution.name in native and distribution not in chosen:
            chosen.append(distribution)
    found = []
    for distribution in chosen:
        role = Role.WHEEL if distribution.name in packages.given_as_files else Role.PUBLISHED
        found.append(Package(distribution, role, inputs.profiles.modules_of(distribution.name)))
    return tuple(found)


def _reproduction(inputs: Inputs, packages: Packages, scenario: Scenario, needed: Collection[str]) -> str:
    selection = inputs.selection
    command = selection.command("check", packages.environment.interpreter.target, packages.inventory, needed)
    if needed and len(selection.requirements.items) > _MOST_PINS and not selection.env:
        kept = set()
        for name in needed:
            kept.update(process_of(packages.inventory).required_by(name))
        command = [word for word in command if "==" not in word or word.partition("==")[0] in kept]
    return shell_line([*command, *inputs.options.flags_for(scenario)])
