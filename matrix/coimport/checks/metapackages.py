"""Replaces a package that holds no code with the packages that it brings in."""

from collections.abc import Sequence

from coimport.model.binaries import Distribution, Inventory
from coimport.peers.profiles import Profiles


def without_metapackages(named: Sequence[Distribution], inventory: Inventory, profiles: Profiles) -> list[Distribution]:
    """List what stands for the `named` ones. A wrapper in Python stays, and brings those that fill its own package."""
    installed = {distribution.name: distribution for distribution in inventory.distributions}
    native = {binary.distribution for binary in inventory.binaries}
    found, seen = [], set()

    def visit(distribution: Distribution) -> None:
        if distribution.name in seen:
            return
        seen.add(distribution.name)
        required = [installed[name] for name in distribution.requires if name in installed]
        if not required or distribution.name in native or profiles.modules_of(distribution.name):
            found.append(distribution)
            return
        is_wrapper = any(path.endswith(".py") for path in distribution.files)
        if is_wrapper:
            found.append(distribution)
        for other in required:
            if not is_wrapper or _packages_of(distribution) & _packages_of(other):
                visit(other)

    for distribution in named:
        visit(distribution)
    return found


def _packages_of(distribution: Distribution) -> set[str]:
    folders = set()
    for path in distribution.files:
        if path.endswith(".py") and "/" in path:
            folders.add(path.partition("/")[0])
    return folders - {"bin", ".."}
