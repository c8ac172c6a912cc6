"""Which distributions a site-packages folder holds, and which files are whose."""

import json
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from coimport.scan.formats.source import DamagedError, at_most
from coimport.scan.metadata import MAX_METADATA_BYTES, Metadata, parse_metadata, parse_record

INFO_SUFFIXES = (".dist-info", ".egg-info")


def read_metadata(info: Path) -> Metadata:
    if info.is_file():
        return parse_metadata(read_bytes(info), info.name)
    return parse_metadata(read_bytes(info / "METADATA") or read_bytes(info / "PKG-INFO"), info.name)


def listed_files(info: Path, name: str) -> dict[str, str]:
    """List a distribution's paths within site-packages, with their digests where the installer kept them."""
    if record := read_bytes(info / "RECORD"):
        return parse_record(record)
    if listed := _lines(info / "installed-files.txt"):
        return {posixpath.normpath(posixpath.join(info.name, line.replace("\\", "/"))): "" for line in listed}
    # Debian and conda drop the list. The top-level names are the next best thing.
    tops = {*_lines(info / "top_level.txt"), name.replace("-", "_")}
    files: dict[str, str] = {}
    for entry in os.listdir(info.parent):
        if entry.partition(".")[0] in tops and not entry.endswith(INFO_SUFFIXES):
            files |= dict.fromkeys(files_under(info.parent, entry), "")
    return files


def files_under(root: Path, entry: str) -> Iterator[str]:
    if not (root / entry).is_dir():
        yield entry
    for parent, folders, files in os.walk(root / entry):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        prefix = Path(parent).relative_to(root).as_posix()
        yield from (f"{prefix}/{name}" for name in sorted(files))


def is_editable(info: Path) -> bool:
    return editable_project(info) is not None


def editable_project(info: Path) -> str | None:
    try:
        origin = json.loads(read_bytes(info / "direct_url.json"))
        return str(origin["url"]) if origin["dir_info"]["editable"] else None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def read_bytes(path: Path) -> bytes:
    try:
        at_most(path.stat().st_size, MAX_METADATA_BYTES, f"bytes for {path.name}")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise DamagedError(f"{path.name}: {error.strerror}") from error


def _lines(path: Path) -> list[str]:
    lines = read_bytes(path).decode("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines if line.strip() and "\0" not in line]
