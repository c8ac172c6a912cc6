"""Which distributions a site-packages folder holds, and which files are whose."""

import json
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from coimport.scan.formats.source import DamagedError, at_most
from coimport.scan.metadata import MAX_METADATA_BYTES, Metadata, parse_metadata, parse_record
from coimport.scan.paths import is_named_like_library

INFO_SUFFIXES = (".dist-info", ".egg-info")
_NOT_SOURCES = frozenset({"__pycache__", "build", "dist", "node_modules", "site-packages", "venv"})


def read_metadata(info: Path) -> Metadata:
    data = _read(info) if info.is_file() else _read(info / "METADATA") or _read(info / "PKG-INFO")
    return parse_metadata(data, info.name)


def listed_files(info: Path, name: str) -> dict[str, str]:
    """Paths relative to site-packages, with their digests where the installer kept them."""
    if record := _read(info / "RECORD"):
        return parse_record(record)
    if listed := _lines(info / "installed-files.txt"):
        return {posixpath.normpath(posixpath.join(info.name, line.replace("\\", "/"))): "" for line in listed}
    # Debian and conda drop the list. The top-level names are the next best thing.
    tops = {*_lines(info / "top_level.txt"), name.replace("-", "_")}
    found = [entry for entry in os.listdir(info.parent) if entry.partition(".")[0] in tops]
    return {
        path: "" for entry in found if not entry.endswith(INFO_SUFFIXES) for path in files_under(info.parent, entry)
    }


def files_under(root: Path, entry: str) -> Iterator[str]:
    if not (root / entry).is_dir():
        yield entry
    for parent, folders, files in os.walk(root / entry):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        prefix = Path(parent).relative_to(root).as_posix()
        yield from (f"{prefix}/{name}" for name in sorted(files))


def editable_libraries(info: Path, files: dict[str, str]) -> dict[str, Path]:
    """The libraries of an editable install, which stay in its source tree, by the path they would be installed at."""
    found = {}
    for root in _editable_roots(info, files):
        for parent, folders, names in os.walk(root):
            folders[:] = [name for name in folders if name not in _NOT_SOURCES and name.isidentifier()]
            for name in filter(is_named_like_library, names):
                file = Path(parent, name)
                found[file.relative_to(_import_root(file, root)).as_posix()] = file
    return found


def _import_root(file: Path, root: Path) -> Path:
    """The folder above the outermost package, which in a project may be `src`."""
    packages = [folder for folder in file.parents if root in folder.parents and (folder / "__init__.py").exists()]
    return packages[-1].parent if packages else root


def is_editable(info: Path) -> bool:
    return _editable_project(info) is not None


def _editable_project(info: Path) -> str | None:
    try:
        origin = json.loads(_read(info / "direct_url.json"))
        return str(origin["url"]) if origin["dir_info"]["editable"] else None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _editable_roots(info: Path, files: dict[str, str]) -> list[Path]:
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    lines = [line for path in files if path.endswith(".pth") for line in _lines(info.parent / path)]
    roots = [info.parent / line for line in lines if os.path.isdir(info.parent / line)]
    project = url2pathname(urlsplit(_editable_project(info) or "").path)
    return roots or ([Path(project)] if project else [])  # an import hook names no folder


def _read(path: Path) -> bytes:
    try:
        at_most(path.stat().st_size, MAX_METADATA_BYTES, f"bytes for {path.name}")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise DamagedError(f"{path.name}: {error.strerror}") from error


def _lines(path: Path) -> list[str]:
    lines = _read(path).decode("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines if line.strip() and "\0" not in line]
