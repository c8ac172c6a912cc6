"""The binaries that could share one process, and which of them load which."""

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.targets import Platform

K = TypeVar("K", bound=Hashable)


def grouped(binaries: Iterable[Binary], keys: Callable[[Binary], Iterable[K]]) -> dict[K, list[Binary]]:
    groups = defaultdict(list)
    for binary in binaries:
        for key in keys(binary):
            groups[key].append(binary)
    return dict(groups)


def owners(binaries: Iterable[Binary]) -> list[str]:
    return list(dict.fromkeys(binary.distribution for binary in binaries))


def one_per_owner(binaries: Iterable[Binary]) -> list[Binary]:
    return [group[0] for group in grouped(binaries, lambda binary: [binary.distribution]).values()]


def processes(inventory: Inventory) -> list["Process"]:
    """Make one for each platform and architecture. A universal binary is in several."""
    distributions = _by_name(inventory)
    groups = grouped(inventory.binaries, lambda binary: [(binary.platform, arch) for arch in binary.archs or ("",)])
    platforms_with_modules = {binary.platform for binary in inventory.binaries if binary.module}
    found = []
    for (platform, _), group in groups.items():
        # Wheels carry helpers for other architectures. Where there is no module, no interpreter would load them.
        if platform not in platforms_with_modules or any(binary.module for binary in group):
            found.append(Process(platform, group, distributions))
    return found


def process_of(inventory: Inventory) -> "Process":
    """Make the one process of an installed environment."""
    platform = inventory.binaries[0].platform if inventory.binaries else Platform.LINUX
    return Process(platform, list(inventory.binaries), _by_name(inventory))


def _by_name(inventory: Inventory) -> dict[str, Distribution]:
    return {distribution.name: distribution for distribution in inventory.distributions}


class Process:
    def __init__(self, platform: Platform, binaries: list[Binary], distributions: dict[str, Distribution]) -> None:
        self.platform, self.binaries, self._distributions = platform, binaries, distributions
        self.copies = grouped(binaries, lambda binary: [binary.library_name or binary.name])
        self.users = grouped(binaries, lambda binary: binary.needed)
        self._owned = grouped(
            binaries, lambda binary: {(binary.distribution, name) for name in (binary.library_name, binary.name)}
        )
        self._required: dict[str, list[str]] = {}

    def required_by(self, distribution: str) -> list[str]:
        """List a distribution, and then all that it requires, nearest first."""
        if distribution not in self._required:
            found = self._required[distribution] = [distribution]
            for name in found:
                if name in self._distributions:
                    found += [required for required in self._distributions[name].requires if required not in found]
        return self._required[distribution]

    def are_related(self, one: str, other: str) -> bool:
        """Whether either distribution is, or requires, the other."""
        return one in self.required_by(other) or other in self.required_by(one)

    def intended(self, user: Binary, library: str) -> Binary | None:
        """Find the copy that `user` was shipped with. Give None if it counts on the system's."""
        file = library.rpartition("/")[2] if library.startswith("@") else library  # like @loader_path/libz.dylib
        for distribution in self.required_by(user.distribution):
            if copies := self._owned.get((distribution, library)) or self._owned.get((distribution, file)):
                return max(copies, key=lambda copy: _closeness(user, library, copy))
        return None

    def closure(self, roots: Iterable[Binary]) -> list[Binary]:
        """List `roots` and the bundled libraries that loading them brings in."""
        found = list(roots)
        seen = set(map(id, found))
        for binary in found:
            for name in binary.needed:
                if name in binary.delay_loaded:
                    continue
                copy = self.intended(binary, name)
                if copy and id(copy) not in seen:
                    seen.add(id(copy))
                    found.append(copy)
        return found

    @functools.cached_property
    def with_modules(self) -> set[str]:
        return {binary.distribution for binary in self.binaries if binary.module}

    @functools.cached_property
    def _loaded(self) -> set[int]:
        bare = {name for name, owner in self._distributions.items() if not owner.has_programs} - self.with_modules
        roots = [binary for binary in self.binaries if binary.module or binary.distribution in bare]
        return set(map(id, self.closure(roots)))

    def is_loaded(self, binary: Binary) -> bool:
        """Whether an import brings it in. Where a distribution has neither modules nor programs, ctypes must."""
        return id(binary) in self._loaded


def _closeness(user: Binary, library: str, copy: Binary) -> tuple[bool, bool, int]:
    folders = zip(copy.path.split("/"), user.path.split("/"), strict=False)
    shared = [ours for ours, theirs in folders if ours == theirs]
    return copy.version == user.version, copy.name == library, len(shared)
