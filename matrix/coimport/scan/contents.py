"""What the files of one distribution add up to, whether they are in a wheel or installed."""

import dataclasses
import posixpath
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.findings import Gap
from coimport.model.targets import Platform
from coimport.scan import paths
from coimport.scan.facts import module_name, read_member
from coimport.scan.formats.detect import platform_of
from coimport.scan.formats.source import Source
from coimport.scan.metadata import Metadata
from coimport.scan.startup_code import MAX_CODE_BYTES, is_stub, loads_globally

MAX_THREADS = 4  # each may hold about 30 MiB
MAX_GAPS = 5


class FileFacts(NamedTuple):
    binary: Binary | None = None
    is_program: bool = False
    stub: str = ""  # the file's path, if it is one
    global_loader: str = ""  # the file's code, if it mentions RTLD_GLOBAL
    gap: Gap | None = None
    path_entries: tuple[str, ...] = ()  # if it is a .pth file


def is_worth_reading(path: str) -> bool:
    return paths.may_be_binary(path) or paths.is_startup_code(path)


def read_file(source: Source, path: str, platform: Platform | None) -> FileFacts:
    if not paths.is_startup_code(path) and not paths.is_path_file(path):
        binary = read_member(source, path, platform)
        runnable = not binary and paths.is_named_like_program(path)
        return FileFacts(binary, runnable and bool(platform_of(source.read(0, min(source.size, 8), "the header"))))
    code = source.read(0, min(source.size, MAX_CODE_BYTES), "the code").decode("utf-8-sig", "replace")
    if paths.is_path_file(path):
        return FileFacts(path_entries=tuple(map(posixpath.normpath, paths.path_entries(code))))
    stub = path.endswith("/__init__.py") and is_stub(code)
    return FileFacts(stub=path if stub else "", global_loader=code if "RTLD_GLOBAL" in code else "")


def inventory_of(
    metadata: Metadata, files: Mapping[str, str], facts: list[FileFacts], platform: Platform | None
) -> Inventory:
    """Libraries for another system than `platform` are left out, unless the distribution has only those."""
    name, version, requires = metadata
    loaders = [each.global_loader for each in facts if each.global_loader]
    roots = [f"{entry}/" for each in facts for entry in each.path_entries if f"{entry}/__init__.py" not in files]
    found = [
        dataclasses.replace(
            binary,
            distribution=name,
            version=version,
            module=_module_below(roots, binary),
            digest=files[binary.path],
            loaded_globally=any(loads_globally(code, binary) for code in loaders),
        )
        for each in facts
        if (binary := each.binary)
    ]
    gaps = [each.gap for each in facts if each.gap]
    if len(gaps) > MAX_GAPS:
        gaps[MAX_GAPS - 1 :] = [Gap(f"cannot read {len(gaps) - MAX_GAPS + 1:,} more files of {name} either")]
    has_programs, stubs = any(each.is_program for each in facts), tuple(each.stub for each in facts if each.stub)
    return Inventory(
        (Distribution(name, version, files, requires, platform, has_programs, stubs),),
        tuple([binary for binary in found if binary.platform is platform] or found),
        tuple(gaps),
    )


def _module_below(roots: list[str], binary: Binary) -> str | None:
    """In a folder that a .pth file puts on `sys.path`, the import name starts at that folder."""
    root = max(filter(binary.path.startswith, roots), key=len, default="")
    return module_name(binary.symbols, binary.path.removeprefix(root)) if root else binary.module


def merged(parts: Iterable[Inventory]) -> Inventory:
    parts = list(parts)
    return Inventory(
        tuple(each for part in parts for each in part.distributions),
        tuple(each for part in parts for each in part.binaries),
        tuple(each for part in parts for each in part.unreadable),
    )
