"""The wheels of one `coimport isolate` command: where each one runs, and which of them need each other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.errors import UnreadableError
from coimport.install.requirements import name_of
from coimport.install.tags import wheel_fits
from coimport.isolation.neighbours import optional_dependencies
from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.targets import OLDEST_MINOR, Target, host_target, normal_arch
from coimport.scan.inventory import read_wheels

_PAST_ANY_MINOR = 40


def read_whole(wheel: Path) -> Inventory:
    inventory = read_wheels([wheel])
    if inventory.unreadable:
        raise UnreadableError(inventory.unreadable[0].message, inventory.unreadable[0].hint)
    return inventory


def target_of(wheel: Path, module: Binary) -> Target:
    """Choose a Python that the wheel fits: the running one, if it does."""
    host = host_target()
    archs = [normal_arch(module.platform, arch) for arch in module.archs]
    arch = host.arch if host.arch in archs else archs[0]
    libc = "musl" if "musllinux" in wheel.name else ""
    usual = replace(host, platform=module.platform, arch=arch, libc=libc)
    if wheel_fits(wheel.name, usual):
        return usual
    for minor in range(OLDEST_MINOR, _PAST_ANY_MINOR):
        for flags in ("", "t"):
            target = replace(usual, python=f"3.{minor}", abi_flags=flags)
            if wheel_fits(wheel.name, target):
                return target
    return replace(usual, implementation="?")


@dataclass(frozen=True)
class Company:
    """The other given wheels that install on one wheel's target. They stand in for the index's."""

    wheel: Path
    distribution: Distribution
    others: Mapping[str, Distribution]  # by the wheel's path

    @classmethod
    def of(cls, wheel: Path, given: Mapping[Path, Inventory], target: Target) -> "Company":
        own, others = given[wheel].distributions[0], {}
        for path, inventory in given.items():
            if wheel_fits(path.name, target) and inventory.distributions[0].name != own.name:
                others[str(path)] = inventory.distributions[0]
        return cls(wheel, own, others)

    @property
    def dependencies(self) -> tuple[str, ...]:
        return self._required_by(self.distribution)

    def related(self) -> list[tuple[str, ...]]:
        """List sets of requirements in which to look for shared types. They can be shared in either direction."""
        own = (str(self.wheel), *self.dependencies)
        sets = [own] if self.distribution.requires else []
        optional = optional_dependencies(self.wheel)
        for path, other in self.others.items():
            from_index = [requirement for requirement in optional if name_of(requirement) != other.name]
            if self.distribution.name in other.requires or from_index != optional:
                sets.append((*own, path, *self._required_by(other)))
            optional = from_index
        return [*sets, tuple(optional)]

    def _required_by(self, user: Distribution) -> tuple[str, ...]:
        found, pending = [], [user]
        while pending:
            names = pending.pop().requires
            for path, other in self.others.items():
                if other.name in names and path not in found:
                    found.append(path)
                    pending.append(other)
        return tuple(found)
