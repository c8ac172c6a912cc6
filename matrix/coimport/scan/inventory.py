"""The ways in: wheels, an installed environment, or one library."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from coimport.errors import UnreadableError
from coimport.model.binaries import Binary, Inventory
from coimport.model.targets import Platform
from coimport.scan.contents import merged
from coimport.scan.facts import read_binary
from coimport.scan.formats.detect import platform_of
from coimport.scan.formats.source import DamagedError, FileSource


def read_wheels(paths: Sequence[Path]) -> Inventory:
    """Read wheel files. What cannot be read is in `unreadable`, and nothing is raised."""
    from coimport.scan.wheel_contents import read_wheel

    return merged(map(read_wheel, dict.fromkeys(paths)))


def read_environment(site_dirs: Sequence[Path], platform: Platform) -> Inventory:
    """Read site folders. A distribution in an earlier one hides its namesake in a later one, as on `sys.path`."""
    from coimport.scan.environment import read_site

    given = list(dict.fromkeys(folder.resolve() for folder in site_dirs))
    sites = list(given)
    parts = []
    hidden: set[str] = set()
    for index, site in enumerate(sites):
        found, added = read_site(site, platform, is_added=site not in given)
        # What a .pth file adds comes straight after its own site.
        sites[index + 1 : index + 1] = [folder for folder in dict.fromkeys(added) if folder not in sites]
        distributions = tuple(distribution for distribution in found.distributions if distribution.name not in hidden)
        binaries = tuple(binary for binary in found.binaries if binary.distribution not in hidden)
        parts.append(Inventory(distributions, binaries, found.unreadable))
        hidden.update(distribution.name for distribution in distributions)
    return merged(parts)


def read_library(path: Path) -> Binary:
    """Read a library outside any distribution. Its `distribution` is empty, and its `path` is the one given."""
    hint = "Give the path of a whole shared library."
    try:
        with path.open("rb") as file:
            platform = platform_of(file.read(8))
            binary = read_binary(FileSource(file), path.name, platform) if platform else None
    except (DamagedError, OSError) as error:
        raise UnreadableError(f"cannot read {path}: {getattr(error, 'strerror', error)}", hint) from error
    if binary is None:
        raise UnreadableError(f"{path} is not an ELF, PE or Mach-O shared library", hint)
    return dataclasses.replace(binary, path=path.as_posix())
