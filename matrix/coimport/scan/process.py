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
    """One for each platform and architecture. A universal binary is in several."""
    distributions = {each.name: each for each in inventory.distributions}
    groups = grouped(inventory.binaries, lambda binary: [(binary.platform, arch) for arch in binary.archs or ("",)])
    # Wheels carry helpers for other architectures. Where there is no module, no interpreter would load them.
    live = {platform for (platform, _), group in groups.items() if any(binary.module for binary in group)}
    return [
        Process(platform, group, distributions)
        for (platform, _), group in groups.items()
        if platform not in live or any(binary.module for binary in group)
    ]


def process_of(inventory: Inventory) -> "Process":
    """Of an installed environment, which has one platform."""
    platform = next((binary.platform for binary in inventory.binaries), Platform.LINUX)
    return Process(platform, list(inventory.binaries), {each.name: each for each in inventory.distributions})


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
        """Itself, then what it requires, nearest first."""
        if distribution not in self._required:
            found = self._required[distribution] = [distribution]
            for name in found:
                if name in self._distributions:
                    found += [each for each in self._distributions[name].requires if each not in found]
        return self._required[distribution]

    def are_related(self, one: str, other: str) -> bool:
        """Whether either distribution is, or requires, the other."""
        return one in self.required_by(other) or other in self.required_by(one)

    def intended(self, user: Binary, library: str) -> Binary | None:
        """The copy that `user` was shipped with. None if it counts on the system's."""
        file = library.rpartition("/")[2] if library.startswith("@") else library  # like @loader_path/libz.dylib
        for distribution in self.required_by(user.distribution):
            if copies := self._owned.get((distribution, library)) or self._owned.get((distribution, file)):
                return max(copies, key=lambda copy: _closeness(user, library, copy))
        return None

    def closure(self, roots: Iterable[Binary]) -> list[Binary]:
        """`roots` and the bundled libraries that loading them brings in."""
        found = list(roots)
        seen = set(map(id, found))
        for binary in found:
            for name in binary.needed:
                if name not in binary.delay_loaded and (copy := self.intended(binary, name)) and id(copy) not in seen:
                    seen.add(id(copy))
                    found.append(copy)
        return found

    @functools.cached_property
    def with_modules(self) -> set[str]:
        return {binary.distribution for binary in self.binaries if binary.module}

    @functools.cached_property
    def _loaded(self) -> set[int]:
        bare = {name for name, each in self._distributions.items() if not each.has_programs} - self.with_modules
        roots = (each for each in self.binaries if each.module or each.distribution in bare)
        return set(map(id, self.closure(roots)))

    def is_loaded(self, binary: Binary) -> bool:
        """Whether an import brings it in. Where a distribution has neither modules nor programs, ctypes must."""
        return id(binary) in self._loaded


def _closeness(user: Binary, library: str, copy: Binary) -> tuple[bool, bool, int]:
    shared_folders = sum(one == other for one, other in zip(copy.path.split("/"), user.path.split("/"), strict=False))
    return copy.version == user.version, copy.name == library, shared_folders
