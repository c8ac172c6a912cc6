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
    """What cannot be read is in `unreadable`; nothing is raised."""
    from coimport.scan.wheel_contents import read_wheel

    return merged(map(read_wheel, dict.fromkeys(paths)))


def read_environment(site_dirs: Sequence[Path], platform: Platform) -> Inventory:
    """A distribution in an earlier folder hides one of the same name in a later one, as on `sys.path`."""
    from coimport.scan.environment import read_site

    parts: list[Inventory] = []
    given = list(dict.fromkeys(folder.resolve() for folder in site_dirs))
    sites = list(given)
    for index, site in enumerate(sites):
        hidden = {each.name for part in parts for each in part.distributions}
        found, added = read_site(site, platform, is_added=site not in given)
        sites[index + 1 : index + 1] = [folder for folder in dict.fromkeys(added) if folder not in sites]
        distributions = tuple(each for each in found.distributions if each.name not in hidden)
        binaries = tuple(each for each in found.binaries if each.distribution not in hidden)
        parts.append(Inventory(distributions, binaries, found.unreadable))
    return merged(parts)


def read_library(path: Path) -> Binary:
    """A library outside any distribution: `distribution` is empty and `path` is the one given."""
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
