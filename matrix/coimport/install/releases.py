"""A package's releases and their files. The HTTP client is slow to import, so it is imported late."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from coimport.errors import UsageError
from coimport.install.index_settings import read_index_settings
from coimport.install.requirements import Item
from coimport.install.tags import wheel_fits
from coimport.model.targets import Target

if TYPE_CHECKING:
    from coimport.install.index import IndexFile


def releases_of(
    requirement: str | Item, target: Target, options: Sequence[str] = (), *, prereleases: bool = False
) -> list[Version]:
    """List the releases in the requirement's range that have a wheel for `target`, oldest first.

    `options` are those of a requirements file. Yanked releases and pre-releases count where pip would take them.
    """
    item = Item.parse(requirement) if isinstance(requirement, str) else requirement
    usable = [file for file in _all_files(item, options) if is_wheel_for(file, target)]
    return _versions_in_range(usable, item, prereleases=prereleases)


def release_files(requirement: str, options: Sequence[str] = ()) -> list["IndexFile"]:
    """List the files of the newest release in the requirement's range, wheels and sdists, for every platform."""
    item = Item.parse(requirement)
    files = _all_files(item, options)
    if not files:
        raise UsageError(f"the index has no package named {item.name}", "Check the name, and your index settings.")
    versions = _versions_in_range(files, item, prereleases=False)
    if not versions:
        newest = sorted({file.version for file in files})[-5:]
        raise UsageError(f"the index has no release {item}", f"Its newest are {', '.join(map(str, newest))}.")
    chosen = [file for file in files if file.version == versions[-1]]
    # A release that was yanked whole can still be named. A file that was yanked alone has been replaced.
    return [file for file in chosen if not file.yanked] or chosen


def download(file: "IndexFile", folder: Path, options: Sequence[str] = ()) -> Path:
    """Download `file` into `folder`, and check it against the index's hash."""
    from coimport.install.index import fetch_file

    fetch_file(file, folder / file.name, read_index_settings(options))
    return folder / file.name


def is_wheel_for(file: "IndexFile", target: Target) -> bool:
    if not file.is_wheel or not wheel_fits(file.name, target):
        return False
    try:
        return f"{target.python}.99" in SpecifierSet(file.requires_python)  # a target names no patch release
    except InvalidSpecifier:  # old uploads have them, and installers pass over them
        return True


def _all_files(item: Item, options: Sequence[str]) -> list["IndexFile"]:
    from coimport.install.index import list_files

    return list_files(item.name, read_index_settings(options))


def _versions_in_range(files: Sequence["IndexFile"], item: Item, *, prereleases: bool) -> list[Version]:
    versions = {file.version for file in files if item.is_pinned or not file.yanked}
    return sorted(SpecifierSet(item.specifier).filter(versions, prereleases or None))
