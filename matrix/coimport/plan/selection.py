"""What `check` and `scan` are pointed at."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from coimport.errors import UsageError
from coimport.install.items import read_items
from coimport.install.requirements import Item, Requirements
from coimport.model.binaries import Distribution, Inventory
from coimport.model.environments import Environment
from coimport.model.findings import Finding
from coimport.model.targets import Platform, Target, host_target
from coimport.support.secrets import without_secrets
from coimport.support.shell import shell_line

if TYPE_CHECKING:
    from coimport.peers.profiles import Profiles


@dataclass(frozen=True)
class Selection:
    items: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    env: str | None = None
    python: str | None = None
    platform: Platform | None = None
    pins: tuple[tuple[str, str], ...] = ()  # names and versions, in place of what the items say of those packages
    exactly: Requirements | None = None  # in place of the items and the files

    @property
    def system(self) -> Platform:
        return self.platform or host_target().platform

    @functools.cached_property
    def requirements(self) -> Requirements:
        if self.exactly:
            return self.exactly
        if not (self.items or self.files or self.env):
            raise UsageError("no packages were given", "Name requirements or wheels, or pass --env PYTHON.")
        given = read_items(self.items, self.files)
        if self.env and given.wheels:
            raise UsageError("a wheel cannot be added to --env", "Install it there first, or leave --env out.")
        pins, named = dict(self.pins), {item.name for item in given.items}
        items = []
        for item in given.items:
            is_moved = item.name in pins and item.specifier != f"=={pins[item.name]}"
            items.append(item.pinned(pins[item.name]) if is_moved else item)
        items += [Item(name, name).pinned(version) for name, version in self.pins if name not in named]
        return given.with_items(dict.fromkeys(items))

    def existing_environment(self) -> Environment:
        from coimport.install.interpreters import inspect_environment

        environment = inspect_environment(self.env or "")
        target = environment.interpreter.target
        asked = (self.python or target.python).removesuffix(target.abi_flags)
        if self.system is not target.platform or not f"{asked}.".startswith(f"{target.python}."):
            raise UsageError(f"{self.env} is {target}", "With --env, leave out --python and --platform.")
        return environment

    def reproducing(self, hazards: Sequence[Finding], wheels: Sequence[object]) -> list[Finding]:
        """Give hazards a command that scans the local wheels. Their own names published versions, which may differ."""
        if not wheels:
            return list(hazards)
        words = [*self.items, *self._file_arguments()]
        if self.python:
            words += ["--python", self.python]
        if self.platform:
            words += ["--platform", self.platform]
        line = without_secrets(shell_line(["coimport", "scan", *words]))
        return [replace(hazard, reproduce=line) for hazard in hazards]

    def command(self, name: str, target: Target, inventory: Inventory, only: Collection[str] = ()) -> list[str]:
        """Write the command for the same selection again, pinned to the versions that were used.

        An environment becomes the pins of its named and its native packages, or of the distributions in `only`.
        """
        versions = {distribution.name: distribution.version for distribution in inventory.distributions}
        given = self.requirements
        if self.env:
            native = sorted(binary.distribution for binary in inventory.binaries)
            packages = only or [*(item.name for item in given.items), *native]
            words = [f"{package}=={versions[package]}" for package in dict.fromkeys(packages) if package in versions]
        else:
            words = self._pinned_arguments(versions)
        words += ["--python", target.python + target.abi_flags]
        if self.platform:
            words += ["--platform", target.platform]
        return ["coimport", name, *words]

    def _pinned_arguments(self, versions: Mapping[str, str]) -> list[str]:
        """Pin the items. Paths stay as typed, and so do files with index options or hashes, which have no flags."""
        given = self.requirements
        keeps_files = bool(given.options) or any(item.hashes or item.is_locked for item in given.items)
        paths = []
        for word in dict.fromkeys(self.items):
            found = read_items([word])
            if found.wheels and set(found.items) <= set(given.items):
                paths.append(word)
        covered = read_items(paths, self.files if keeps_files else ()).items
        words = paths + [_as_argument(item, versions) for item in given.items if item not in covered]
        if keeps_files:
            words += self._file_arguments()
        return words

    def _file_arguments(self) -> list[str]:
        words = []
        for path in self.files:
            words += ["-r", str(path)]
        return words


def _as_argument(item: Item, versions: Mapping[str, str]) -> str:
    if item.wheel:
        return str(item.wheel)
    if item.name in versions and not item.url:
        return str(item.pinned(versions[item.name]))
    return str(item)


def with_profiles(requirements: Requirements, target: Target, profiles: "Profiles") -> Requirements:
    """Replace each metapackage by the wheels behind it."""
    expanded: list[Item] = []
    for item in requirements.items:
        if item.wheel or item.is_locked:
            expanded.append(item)
            continue
        peer = profiles.peer(item.text, target.platform, target.arch, target.abi_flags)
        if peer.absent:
            raise UsageError(f"{peer.name} does not exist for {target}: {peer.absent}", "Leave it out.")
        if item.hashes:
            expanded.append(item)
        else:
            expanded += map(Item.parse, peer.install)
    return requirements.with_items(expanded)


def named_in(items: Sequence[Item], inventory: Inventory, profiles: "Profiles") -> list[Distribution]:
    """List the installed distributions that `items` name. With --env, one that is not installed is an error."""
    installed = {distribution.name: distribution for distribution in inventory.distributions}
    found = []
    for item in items:
        if item.name in installed:
            found.append(item.name)
            continue
        modules = set(profiles.modules_of(item.name))
        behind = [name for name in installed if not modules.isdisjoint(profiles.modules_of(name))]
        if not behind and not item.marker:  # a marker may have ruled it out
            raise UsageError(f"{item.name} is not installed in --env", "Install it first, or leave --env out.")
        found += behind
    return [installed[name] for name in dict.fromkeys(found)]
