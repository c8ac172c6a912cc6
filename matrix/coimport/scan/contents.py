"""What the files of one distribution add up to, whether they are in a wheel or installed."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.findings import Gap
from coimport.model.targets import Platform
from coimport.scan import paths
from coimport.scan.facts import read_member
from coimport.scan.formats.source import Source
from coimport.scan.metadata import Metadata

MAX_THREADS = 4  # each may hold about 30 MiB


class FileFacts(NamedTuple):
    binary: Binary | None = None
    loads_globally: bool = False
    gap: Gap | None = None


def is_worth_reading(path: str) -> bool:
    return paths.may_be_binary(path) or paths.is_startup_code(path)


def read_file(source: Source, path: str, platform: Platform | None) -> FileFacts:
    if paths.is_startup_code(path):
        return FileFacts(loads_globally=any(b"RTLD_GLOBAL" in chunk for chunk in source.chunks()))
    return FileFacts(read_member(source, path, platform))


def inventory_of(
    metadata: Metadata, files: Mapping[str, str], facts: list[FileFacts], platform: Platform | None
) -> Inventory:
    """Libraries for another system than `platform` are left out, unless the distribution has only those."""
    name, version, requires = metadata
    found = [each.binary for each in facts if each.binary]
    native = [binary for binary in found if binary.platform is platform] or found
    return Inventory(
        (Distribution(name, version, files, requires, platform, any(each.loads_globally for each in facts)),),
        tuple(
            dataclasses.replace(each, distribution=name, version=version, digest=files[each.path]) for each in native
        ),
        tuple(each.gap for each in facts if each.gap),
    )


def merged(parts: Iterable[Inventory]) -> Inventory:
    parts = list(parts)
    return Inventory(
        tuple(each for part in parts for each in part.distributions),
        tuple(each for part in parts for each in part.binaries),
        tuple(each for part in parts for each in part.unreadable),
    )
