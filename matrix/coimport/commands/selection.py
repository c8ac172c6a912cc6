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

    @property
    def system(self) -> Platform:
        return self.platform or host_target().platform

    @functools.cached_property
    def requirements(self) -> Requirements:
        if not (self.items or self.files or self.env):
            raise UsageError("no packages were given", "Name requirements or wheels, or pass --env PYTHON.")
        given = read_items(self.items, self.files)
        if self.env and given.wheels:
            raise UsageError("a wheel cannot be added to --env", "Install it there first, or leave --env out.")
        pins, named = dict(self.pins), {item.name for item in given.items}
        items = [item.pinned(pins[item.name]) if item.name in pins else item for item in given.items]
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
        """A hazard's own command names published versions, which local wheels need not be."""
        if not wheels:
            return list(hazards)
        flags = {"--python": self.python, "--platform": self.platform}
        words = [*self.items, *(word for path in self.files for word in ("-r", str(path)))]
        words += [word for flag, value in flags.items() if value for word in (flag, value)]
        line = without_secrets(shell_line(["coimport", "scan", *words]))
        return [replace(each, reproduce=line) for each in hazards]

    def command(self, name: str, target: Target, inventory: Inventory, only: Collection[str] = ()) -> list[str]:
        """The same selection again, pinned to the versions that were used.

        An environment becomes the pins of its named and its native packages, or of the distributions in `only`.
        """
        versions = {each.name: each.version for each in inventory.distributions}
        given = self.requirements
        if self.env:
            native = sorted(binary.distribution for binary in inventory.binaries)
            names = only or [*(item.name for item in given.items), *native]
            words = [f"{each}=={versions[each]}" for each in dict.fromkeys(names) if each in versions]
        else:
            # Paths stay as they were typed. So does a file with index options or hashes, for which there are no flags.
            keeps_files = bool(given.options) or any(item.hashes for item in given.items)
            typed = {word: read_items([word]) for word in self.items}
            paths = [word for word, found in typed.items() if found.wheels and set(found.items) <= set(given.items)]
            covered = read_items(paths, self.files if keeps_files else ()).items
            words = [*paths, *(_as_argument(item, versions) for item in given.items if item not in covered)]
            words += [word for path in self.files if keeps_files for word in ("-r", str(path))]
        platform = ["--platform", target.platform] if self.platform else []
        return ["coimport", name, *words, "--python", target.python + target.abi_flags, *platform]


def _as_argument(item: Item, versions: Mapping[str, str]) -> str:
    return str(item.wheel or (item.pinned(versions[item.name]) if item.name in versions and not item.url else item))


def with_profiles(requirements: Requirements, target: Target, profiles: "Profiles") -> Requirements:
    """A metapackage is replaced by the wheels behind it."""
    expanded: list[Item] = []
    for item in requirements.items:
        peer = None if item.wheel else profiles.peer(item.text, target.platform, target.arch, target.abi_flags)
        if peer and peer.absent:
            raise UsageError(f"{peer.name} does not exist for {target}: {peer.absent}", "Leave it out.")
        expanded += map(Item.parse, peer.install) if peer and not item.hashes else [item]
    return requirements.with_items(expanded)


def named_in(items: Sequence[Item], inventory: Inventory, profiles: "Profiles") -> list[Distribution]:
    """The installed distributions that `items` name. With --env, one that is not installed is an error."""
    installed = {each.name: each for each in inventory.distributions}
    found = []
    for item in items:
        behind = [each for each in installed if set(profiles.modules_of(each)) & set(profiles.modules_of(item.name))]
        if item.name not in installed and not behind and not item.marker:  # a marker may have ruled it out
            raise UsageError(f"{item.name} is not installed in --env", "Install it first, or leave --env out.")
        found += [item.name] if item.name in installed else behind
    return [installed[name] for name in dict.fromkeys(found)]
