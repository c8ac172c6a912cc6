"""Reads installed distributions, and writes nothing among them."""

import base64
import dataclasses
import os
from collections import defaultdict
from pathlib import Path

from coimport.model.binaries import Binary, Inventory
from coimport.model.findings import Gap
from coimport.model.targets import Platform
from coimport.scan import installed, paths
from coimport.scan.contents import FileFacts, inventory_of, is_worth_reading, merged, read_file
from coimport.scan.fact_cache import FactCache, stamps_of
from coimport.scan.formats.source import DamagedError, FileSource
from coimport.scan.metadata import Metadata, normalized
from coimport.scan.outside_files import is_importable_folder, outside_files, path_folders
from coimport.support.files import file_sha256

_HINT = "Reinstall the distribution that it belongs to."


def read_site(site: Path, platform: Platform, *, is_added: bool = False) -> tuple[Inventory, list[Path]]:
    """Read a site folder, and list the folders that .pth files of no distribution add.

    `is_added` says that `site` is itself such a folder.
    """
    try:
        entries = sorted(os.listdir(site))
    except FileNotFoundError:  # Python lists site folders that nothing has made yet
        return Inventory(), []
    except OSError as error:
        return _unreadable(f"{site}: {error.strerror}", "Check the path and its permissions."), []

    owned = _read_distributions(site, entries, platform)
    strays = _stray_entries(entries, owned)
    try:
        added = [folder for folder in path_folders(site, strays) if folder != site]
    except DamagedError as error:
        return merged([owned, _unreadable(f"{site}: {error}", "Check the file's permissions.")]), []

    parts = [owned]
    for entry in strays:
        # An added folder is often a project's, with builds and environments in it.
        is_clutter = is_added and not is_importable_folder(entry) and not paths.is_named_like_library(entry)
        if site / entry not in added and not is_clutter:
            parts.append(_read_stray(site, entry, platform))
    whole = merged(parts)

    binaries = []
    for binary in _on_disk(site, [binary for binary in whole.binaries if binary.platform is platform]):
        if is_added and not binary.location:
            binary = dataclasses.replace(binary, location=str(site / binary.path))
        binaries.append(binary)
    return dataclasses.replace(whole, binaries=tuple(binaries)), added


def _read_distributions(site: Path, entries: list[str], platform: Platform) -> Inventory:
    facts = FactCache(platform)
    parts = []
    for entry in entries:
        if entry.endswith(installed.INFO_SUFFIXES):
            parts.append(facts.load(site / entry) or _read_distribution(site / entry, platform, facts))
    return merged(parts)


def _stray_entries(entries: list[str], owned: Inventory) -> list[str]:
    """List the top-level files and folders that no distribution lists."""
    listed = set()
    for distribution in owned.distributions:
        for path in distribution.files:
            listed.add(path.partition("/")[0])
    return [entry for entry in entries if entry not in listed and not entry.endswith(installed.INFO_SUFFIXES)]


def _unreadable(what: str, hint: str) -> Inventory:
    return Inventory(unreadable=(Gap(f"cannot read {what}", hint),))


def _read_distribution(info: Path, platform: Platform, facts: FactCache) -> Inventory:
    stamps = stamps_of(map(str, (info, info / "RECORD", info / "METADATA")))
    try:
        metadata = installed.read_metadata(info)
        files = installed.listed_files(info, metadata.name)
        outside = outside_files(info, files)
    except (DamagedError, OSError) as error:
        return _unreadable(f"the list of files in {info}: {error}", _HINT)

    elsewhere = {path: str(place) for path, place in (outside or {}).items() if path not in files}
    places = {}
    for path in filter(is_worth_reading, [*files, *elsewhere]):
        places[path] = elsewhere.get(path) or os.path.join(info.parent, path)
    stamps |= stamps_of(places.values())
    found = [_read_file(place, path, platform) for path, place in sorted(places.items())]
    inventory = inventory_of(metadata, dict.fromkeys(elsewhere, "") | files, found, platform)

    if outside is not None:
        located = [
            dataclasses.replace(binary, location=elsewhere.get(binary.path, "")) for binary in inventory.binaries
        ]
        return dataclasses.replace(inventory, binaries=tuple(located))
    if not inventory.unreadable and stamps[str(info / "RECORD")]:  # without a RECORD, a new file would go unnoticed
        facts.save(info, stamps, inventory)
    return inventory


def _read_stray(site: Path, entry: str, platform: Platform) -> Inventory:
    """Read libraries that no installer owns up to. They can be imported all the same, and go by their top name."""
    files = dict.fromkeys(filter(paths.is_named_like_library, installed.files_under(site, entry)), "")
    if not files:
        return Inventory()
    found = [_read_file(str(site / path), path, platform) for path in files]
    metadata = Metadata(normalized(entry.partition(".")[0] or entry), "", ())
    return inventory_of(metadata, files, found, platform)


def _read_file(place: str, path: str, platform: Platform) -> FileFacts:
    if not os.path.isfile(place):
        # People prune tests and documents from an environment. A module that is gone is another matter.
        if not paths.is_named_like_module(path) or "/tests/" in path:
            return FileFacts()
        return FileFacts(gap=Gap(f"cannot read {place}: it is listed as installed, and is missing", _HINT))
    try:
        with open(place, "rb") as file:
            return read_file(FileSource(file), path, platform)
    except (DamagedError, OSError) as error:
        return FileFacts(gap=Gap(f"cannot read {place}: {getattr(error, 'strerror', error)}", _HINT))


def _on_disk(site: Path, binaries: list[Binary]) -> list[Binary]:
    """Keep one binary for each path. Where distributions claim it with different bytes, it is the last installer's."""
    claims = defaultdict(list)
    for binary in binaries:
        claims[binary.path].append(binary)
    kept = []
    for path, rivals in claims.items():
        if len({binary.digest for binary in rivals}) > 1 and (site / path).is_file():
            digest = base64.urlsafe_b64encode(bytes.fromhex(file_sha256(site / path))).rstrip(b"=").decode()
            rivals = [binary for binary in rivals if binary.digest == f"sha256={digest}"] or rivals
        kept.append(rivals[0])
    return kept
