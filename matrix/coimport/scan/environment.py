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
from coimport.support.files import file_sha256

_HINT = "Reinstall the distribution that it belongs to."


def read_site(site: Path, platform: Platform) -> Inventory:
    try:
        entries = sorted(os.listdir(site))
    except FileNotFoundError:  # Python lists site folders that nothing has made yet
        return Inventory()
    except OSError as error:
        return Inventory(unreadable=(Gap(f"cannot read {site}: {error.strerror}", "Check the path and its rights."),))
    facts = FactCache(platform)
    infos = [site / entry for entry in entries if entry.endswith(installed.INFO_SUFFIXES)]
    owned = merged(facts.load(info) or _read_distribution(info, platform, facts) for info in infos)
    tops = {path.partition("/")[0] for each in owned.distributions for path in each.files}
    strays = [entry for entry in entries if entry not in tops and not entry.endswith(installed.INFO_SUFFIXES)]
    whole = merged([owned, *(_read_stray(site, entry, platform) for entry in strays)])
    native = [binary for binary in whole.binaries if binary.platform is platform]
    return dataclasses.replace(whole, binaries=_on_disk(site, native))


def _read_distribution(info: Path, platform: Platform, facts: FactCache) -> Inventory:
    stamps = stamps_of(map(str, (info, info / "RECORD", info / "METADATA")))
    try:
        metadata = installed.read_metadata(info)
        files = installed.listed_files(info, metadata.name)
        elsewhere = installed.editable_libraries(info, files) if (editable := installed.is_editable(info)) else {}
    except (DamagedError, OSError) as error:
        return Inventory(unreadable=(Gap(f"cannot read the list of files in {info}: {error}", _HINT),))
    places = {path: os.path.join(info.parent, path) for path in files if is_worth_reading(path)}
    places |= {path: str(place) for path, place in elsewhere.items() if path not in places}
    stamps |= stamps_of(places.values())
    found = [_read_file(place, path, platform) for path, place in sorted(places.items())]
    inventory = inventory_of(metadata, dict.fromkeys(elsewhere, "") | files, found, platform)
    # Without a RECORD, a new file would go unnoticed.
    if not inventory.unreadable and not editable and stamps[str(info / "RECORD")]:
        facts.save(info, stamps, inventory)
    return inventory


def _read_stray(site: Path, entry: str, platform: Platform) -> Inventory:
    """Libraries that no installer owns up to can be imported all the same. They go by their top-level name."""
    files = dict.fromkeys(filter(paths.is_named_like_library, installed.files_under(site, entry)), "")
    found = [_read_file(str(site / path), path, platform) for path in files]
    metadata = Metadata(normalized(entry.partition(".")[0] or entry), "", ())
    return inventory_of(metadata, files, found, platform) if files else Inventory()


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


def _on_disk(site: Path, binaries: list[Binary]) -> tuple[Binary, ...]:
    """Where distributions claim one path with different bytes, the file is the last installer's."""
    claims = defaultdict(list)
    for binary in binaries:
        claims[binary.path].append(binary)
    for path, rivals in claims.items():
        if len({binary.digest for binary in rivals}) > 1 and (site / path).is_file():
            digest = base64.urlsafe_b64encode(bytes.fromhex(file_sha256(site / path))).rstrip(b"=").decode()
            claims[path] = [binary for binary in rivals if binary.digest == f"sha256={digest}"] or rivals
    return tuple(rivals[0] for rivals in claims.values())
