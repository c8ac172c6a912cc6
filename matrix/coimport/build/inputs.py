"""The files outside its own folder that a build read, from the records of the compiler, Ninja and CMake."""

import json
import os
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from coimport.build.sources import Sources
from coimport.plan.outputs import Outputs
from coimport.support import cache
from coimport.support.files import digest_of

_NINJA_HEADER = b"# ninjadeps\n"
_MOST_FILES_IN_A_FOLDER = 20_000


def recorded_reads(build: Path) -> Iterator[str]:
    """Paths as the tools wrote them, perhaps relative to `build`."""
    for file in build.rglob("*"):
        if file.name == ".ninja_deps":
            yield from _ninja_dependencies(file.read_bytes())
        elif file.name == "build.ninja":
            statements = " ".join(re.findall(r"(?m)^build .*$", _text(file)))
            yield from (re.sub(r"\$(.)", r"\1", word) for word in re.findall(r"(?:\$.|[^$ ])+", statements))
        elif file.suffix == ".d" and file.is_file():
            yield from (re.sub(r"\\([ #])", r"\1", word) for word in re.findall(r"(?:\\[ #]|\S)+", _text(file)))
        elif file.name in ("cmake_install.cmake", "Makefile.cmake"):
            yield from re.findall(r'"((?:/|\w:/)[^"\n]+)"', _text(file))
        elif file.suffix == ".json" and file.parent.name == "coimport":  # MSVC's /sourceDependencies
            listed = json.loads(file.read_bytes())["Data"]
            yield from (listed["Source"], *listed["Includes"])


def outside_inputs(read: Iterable[Path], sources: Sources, copy: Path, work: Path) -> list[str]:
    """Those of `read` that the sources' digest does not cover, and the neighbours that the build scripts name."""
    mentioned = re.findall(r"""(?:\.\./)+[\w.+-][^\s"'()$;,*{}\]]*""", sources.scripts)
    folders = {Path(), *(Path(name).parent for name in sources.files if name.endswith(("CMakeLists.txt", ".build")))}
    named = (copy / folder / name for folder in folders for name in set(mentioned))
    own, found = (f"{work.resolve()}{os.sep}", f"{cache.root().resolve()}{os.sep}", "/proc/", "/dev/", "/sys/"), set()
    for path in {*read, *named}:
        real = os.path.realpath(path)
        is_neighbour = path.is_relative_to(work)
        if f"{real}{os.sep}".startswith(own) or "__pycache__" in real or sources.root.is_relative_to(real):
            continue
        if os.path.isfile(real) or (is_neighbour and os.path.isdir(real)):
            found.add(real)
            if is_neighbour:  # by the way that leads to it, in case a link on that way is changed
                found.add(os.path.normpath(sources.root / os.path.relpath(path, copy)))
    return sorted(found)


def stamps(paths: Iterable[str]) -> Mapping[str, object]:
    return {path: _folder_stamp(Path(path)) if os.path.isdir(path) else _file_stamp(path) for path in paths}


def _file_stamp(path: str | Path) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _folder_stamp(top: Path) -> str:
    outputs, files = Outputs(top), {}
    for parent, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not outputs.has_folder(Path(parent, name)))
        paths = (Path(parent, name) for name in names)
        files.update({str(path): _file_stamp(path) for path in paths if not outputs.has_file(path)})
        if len(files) > _MOST_FILES_IN_A_FOLDER:
            break
    return digest_of(files)


def _text(file: Path) -> str:
    return os.fsdecode(file.read_bytes())


def _ninja_dependencies(data: bytes) -> Iterator[str]:
    """The log is a list of sized records. Those without the top bit hold a padded path and a checksum."""
    position = len(_NINJA_HEADER) + 4
    while data.startswith(_NINJA_HEADER) and position + 4 <= len(data):
        (word,) = struct.unpack_from("<I", data, position)
        size = word & 0x7FFFFFFF
        if word == size:
            yield data[position + 4 : position + size].rstrip(b"\0").decode("utf-8", "replace")
        position += 4 + size
