"""What the files of one distribution add up to, whether they are in a wheel or installed."""

import dataclasses
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.findings import Gap
from coimport.model.targets import Platform
from coimport.scan import paths
from coimport.scan.facts import module_name, read_member
from coimport.scan.formats.detect import platform_of
from coimport.scan.formats.source import Source
from coimport.scan.metadata import Metadata
from coimport.scan.startup_code import MAX_CODE_BYTES, declares_namespace, is_stub, loads_globally

MAX_THREADS = 4  # each may hold about 30 MiB
MAX_GAPS = 5


class FileFacts(NamedTuple):
    binary: Binary | None = None
    is_program: bool = False
    stub: str = ""  # the file's path, if it is one
    global_loader: str = ""  # the file's code, if it mentions RTLD_GLOBAL
    gap: Gap | None = None
    path_entries: tuple[str, ...] = ()  # if it is a .pth file
    namespace: str = ""  # the file's path, if it only declares one


def is_worth_reading(path: str) -> bool:
    return paths.may_be_binary(path) or paths.is_startup_code(path)


def read_file(source: Source, path: str, platform: Platform | None) -> FileFacts:
    if paths.is_path_file(path):
        entries = paths.path_entries(_code(source))
        return FileFacts(path_entries=tuple(map(posixpath.normpath, entries)))
    if paths.is_startup_code(path):
        code = _code(source)
        stub = path if path.endswith("/__init__.py") and is_stub(code) else ""
        namespace = path if path.endswith("/__init__.py") and declares_namespace(code) else ""
        return FileFacts(stub=stub, namespace=namespace, global_loader=code if "RTLD_GLOBAL" in code else "")
    if binary := read_member(source, path, platform):
        return FileFacts(binary)
    if not paths.is_named_like_program(path):
        return FileFacts()
    header = source.read(0, min(source.size, 8), "the header")
    return FileFacts(is_program=platform_of(header) is not None)


def _code(source: Source) -> str:
    return source.read(0, min(source.size, MAX_CODE_BYTES), "the code").decode("utf-8-sig", "replace")


def inventory_of(
    metadata: Metadata, files: Mapping[str, str], facts: list[FileFacts], platform: Platform | None
) -> Inventory:
    """Add up the facts of one distribution's files."""
    folders = _path_folders(files, facts)
    binaries = _owned_binaries(metadata, files, facts, folders)
    # Libraries for another system are left out, unless the distribution has only those.
    binaries = [binary for binary in binaries if binary.platform is platform] or binaries

    gaps = [file.gap for file in facts if file.gap]
    if len(gaps) > MAX_GAPS:
        gaps[MAX_GAPS - 1 :] = [Gap(f"cannot read {len(gaps) - MAX_GAPS + 1:,} more files of {metadata.name} either")]
    has_programs = any(file.is_program for file in facts)
    stubs = tuple(file.stub for file in facts if file.stub)
    namespaces = tuple(file.namespace for file in facts if file.namespace)
    distribution = Distribution(
        metadata.name, metadata.version, files, metadata.requires, platform, has_programs, stubs, namespaces, folders
    )
    return Inventory((distribution,), tuple(binaries), tuple(gaps))


def _path_folders(files: Mapping[str, str], facts: list[FileFacts]) -> tuple[str, ...]:
    folders = []
    for file in facts:
        for entry in file.path_entries:
            if f"{entry}/__init__.py" not in files:
                folders.append(f"{entry}/")
    return tuple(folders)


def _owned_binaries(
    metadata: Metadata, files: Mapping[str, str], facts: list[FileFacts], folders: Sequence[str]
) -> list[Binary]:
    """Fill in what a binary's own bytes cannot tell."""
    loaders = [file.global_loader for file in facts if file.global_loader]
    binaries = []
    for file in facts:
        if binary := file.binary:
            owned = dataclasses.replace(
                binary,
                distribution=metadata.name,
                version=metadata.version,
                module=_module_below(folders, binary),
                digest=files[binary.path],
                loaded_globally=any(loads_globally(code, binary) for code in loaders),
            )
            binaries.append(owned)
    return binaries


def _module_below(folders: Sequence[str], binary: Binary) -> str | None:
    path = paths.below(folders, binary.path)
    return binary.module if path == binary.path else module_name(binary.symbols, path)


def merged(parts: Iterable[Inventory]) -> Inventory:
    distributions: list[Distribution] = []
    binaries: list[Binary] = []
    unreadable: list[Gap] = []
    for part in parts:
        distributions += part.distributions
        binaries += part.binaries
        unreadable += part.unreadable
    return Inventory(tuple(distributions), tuple(binaries), tuple(unreadable))
