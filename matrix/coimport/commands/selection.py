"""What `check` and `scan` are pointed at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from coimport.errors import UsageError
from coimport.install.items import read_items
from coimport.install.resolve import name_of
from coimport.model.binaries import Distribution, Inventory
from coimport.model.environments import Environment
from coimport.model.findings import Finding
from coimport.model.targets import Platform, Target, host_target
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

    @property
    def system(self) -> Platform:
        return self.platform or host_target().platform

    def read(self) -> tuple[list[Path], list[str]]:
        """The wheels, and the other lines."""
        if not (self.items or self.files or self.env):
            raise UsageError("there is nothing to look at", "Name requirements or wheels, or pass --env PYTHON.")
        lines = read_items(self.items, self.files)
        wheels = [Path(line) for line in lines if line.endswith(".whl") and Path(line).is_absolute()]
        if self.env and wheels:
            raise UsageError("--env is never changed, so no wheel can be added", "Install it, or leave --env out.")
        return wheels, [line for line in lines if Path(line) not in wheels]

    def existing_environment(self) -> Environment:
        from coimport.install.interpreters import inspect_environment

        environment = inspect_environment(self.env or "")
        target = environment.interpreter.target
        if self.system is not target.platform or not f"{self.python or target.python}.".startswith(f"{target.python}."):
            raise UsageError(f"{self.env} is {target}", "With --env, leave out --python and --platform.")
        return environment

    def reproducing(self, hazards: Sequence[Finding], wheels: Sequence[object]) -> list[Finding]:
        """A hazard's own command names published versions, which local wheels and environments need not be."""
        if not (self.env or wheels):
            return list(hazards)
        flags = {"--env": self.env, "--python": self.python, "--platform": self.platform}
        words = [*self.items, *(word for path in self.files for word in ("-r", str(path)))]
        words += [word for flag, value in flags.items() if value for word in (flag, value)]
        return [replace(each, reproduce=shell_line(["coimport", "scan", *words])) for each in hazards]

    def command(self, name: str, target: Target, inventory: Inventory) -> list[str]:
        """The same selection again, with each bare name pinned to the version that was used."""
        if self.env:
            return ["coimport", name, "--env", self.env]
        versions = {each.name: each.version for each in inventory.distributions}
        items = [
            f"{item}=={versions[name_of(item)]}" if item.lower().replace("_", "-") in versions else item
            for item in self.items
        ]
        files = [word for path in self.files for word in ("-r", str(path))]
        platform = ["--platform", target.platform] if self.platform else []
        return ["coimport", name, *items, *files, "--python", self.python or target.python, *platform]


def with_profiles(lines: Sequence[str], target: Target, profiles: "Profiles") -> list[str]:
    """A metapackage is replaced by the wheels behind it."""
    expanded: list[str] = []
    for line in lines:
        peer = (
            None if line.startswith("-") else profiles.peer(line.partition(" --hash")[0], target.platform, target.arch)
        )
        if peer and peer.absent:
            raise UsageError(f"{peer.name} does not exist for {target}: {peer.absent}", "Leave it out.")
        expanded += peer.install if peer and " --hash" not in line else [line]
    return expanded


def named_in(lines: Sequence[str], inventory: Inventory, profiles: "Profiles") -> list[Distribution]:
    """The installed distributions that `lines` name. With --env, one that is not installed is an error."""
    installed = {each.name: each for each in inventory.distributions}
    found = []
    for line in lines:
        name = name_of(line)
        behind = [each for each in installed if set(profiles.modules_of(each)) & set(profiles.modules_of(name))]
        if name and name not in installed and not behind and ";" not in line:  # a marker may have ruled it out
            raise UsageError(f"{name} is not installed there", "Install it first, or leave --env out.")
        found += [name] if name in installed else behind
    return [installed[name] for name in dict.fromkeys(found)]
