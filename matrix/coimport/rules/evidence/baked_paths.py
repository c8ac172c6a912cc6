"""Finds files that a wheel used while it was imported, through a path of the build machine that is written into it."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from coimport.model.attempts import Attempt, Phase
from coimport.model.binaries import Distribution
from coimport.model.libraries import file_name, is_coimports_own, is_runtime, is_system_library
from coimport.probe.instruments import outside_files
from coimport.rules.evidence.case import Seen

# Users have these too, or are told to install something there.
_OF_THE_SYSTEM = re.compile(
    r"(/private)?/(usr|lib\w*|s?bin|etc|opt|dev|proc|sys|run|var/(lib|run|db)|nix|System|Library|Applications)/"
    r"|(\w:|.*/drive_c)/(Windows|Program ?Files[^/]*|ProgramData)/",
    re.IGNORECASE,
)
_MOST_BYTES_OF_TEXT = 16 << 20


@dataclass(frozen=True)
class BakedPath:
    outside: str  # the file that the wheel lacks
    written_in: str  # the wheel's file that holds the path


def baked_paths(attempt: Attempt, distribution: Distribution, seen: Seen) -> Iterator[BakedPath]:
    names = {file_name(path) for path in distribution.files} - {"__init__.py"}
    for outside in _outside_files(attempt, seen):
        if file_name(outside) in names:  # it may well fall back on its own copy
            continue
        for path in distribution.files:
            with contextlib.suppress(OSError):
                if _leads_to(outside, path, seen):
                    yield BakedPath(outside, path)
                    break


def _outside_files(attempt: Attempt, seen: Seen) -> list[str]:
    reading = outside_files.INSTRUMENT.reading(attempt)
    if not reading or not reading.own_folders:
        return []
    paths = [*reading.opened, *attempt.origins.values()]
    for step in attempt.steps:
        if step.phase is Phase.IMPORT:
            paths += [path for path in step.loaded if not _is_linked_from_a_search_path(path, attempt, seen)]
            paths += [path for path in step.glimpsed if path not in attempt.loaded]
    own = tuple(f"{folder}/" for folder in reading.own_folders)
    outside = []
    for path in dict.fromkeys(paths):
        if _OF_THE_SYSTEM.match(f"{path}/") or path.startswith(own) or is_runtime(path) or is_coimports_own(path):
            continue
        if is_system_library(path) and os.path.exists(path):
            outside.append(path)
    return outside


def _is_linked_from_a_search_path(library: str, attempt: Attempt, seen: Seen) -> bool:
    """Say whether an RPATH leads a link to the folder of this library. The bytes tell of that, but of no `dlopen`."""
    if not is_system_library(library) or _OF_THE_SYSTEM.match(library):
        return False
    folder = library.rpartition("/")[0]
    if not any(folder in binary.search_paths for binary in seen.loaded):
        return False
    loaded = set(attempt.loaded)
    return any(f"{folder}/{file_name(name)}" in loaded for binary in seen.loaded for name in binary.needed)


def _leads_to(outside: str, path: str, seen: Seen) -> bool:
    """Say whether one of the wheel's files names that file, a folder above it, or something near it."""
    is_binary = path in seen.binaries
    if not is_binary and (".dist-info/" in path or seen.locate(path).stat().st_size > _MOST_BYTES_OF_TEXT):
        return False
    # A file that is younger than the installed wheel is one that the package made itself, such as a cache.
    if os.path.getmtime(outside) > seen.locate(path).stat().st_mtime:
        return False
    target = PurePosixPath(outside)
    if is_binary and target.parent in map(PurePosixPath, seen.binaries[path].search_paths):
        return True
    # Debug information names the folder of the build, so a binary must come closer than that.
    places = [target, target.parent] if is_binary else [target, *target.parents]
    content = seen.read(path).replace(b"\\\\", b"/").replace(b"\\", b"/")
    near = () if is_binary else target.parents[:2]  # code may go up from the path that it has, and down again
    for place in places:
        if len(place.parts) < 3 or Path.home().is_relative_to(place):
            continue
        ending = rb"""/?(["'\0\s,;<]|$)""" + (b"|/" if place in near else b"")
        if re.search(b"%s(%s)" % (re.escape(os.fsencode(place)), ending), content):
            return True
    return False
