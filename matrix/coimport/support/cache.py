"""Cached folders that survive concurrent runs, kills and damage."""

import contextlib
import functools
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.support.files import write_text
from coimport.support.locks import hold_shared

SEAL = ".coimport-seal"
PART_MARK = ".coimport-part"
IN_USE = "in-use.lock"
OWN_PREFIX = "coimport-"


class UnwritableCacheError(IncompleteError, OSError):
    """Also an OSError, for those who can do without the cache."""


def root() -> Path:
    if chosen := os.environ.get("COIMPORT_CACHE"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("coimport", appauthor=False).absolute()


def folder(kind: str) -> Path:
    """A part of the cache. While this process lives, the cache is not pruned."""
    path = root() / kind
    try:
        names = os.listdir(path) if path.is_dir() else []
        if names and not (path / PART_MARK).exists():  # the user's own, in a folder that COIMPORT_CACHE names
            path = path.with_name(OWN_PREFIX + kind)
        path.mkdir(parents=True, exist_ok=True)
        _hold(path.parent / IN_USE)
        if not (path / PART_MARK).exists():
            (path / PART_MARK).touch()
    except OSError as error:
        hint = "Set COIMPORT_CACHE to a folder that you can write to. uv's cache goes there too if it has to."
        raise UnwritableCacheError(f"cannot write to the cache in {root()}: {error.strerror}", hint) from error
    return path


def entry(
    kind: str,
    key: str,
    fill: Callable[[Path], object],
    *,
    volatile: tuple[str, ...] = (),
    is_current: Callable[[Path], bool] | None = None,
) -> Path:
    """The folder for `key`, made by `fill` unless a whole one is there.

    It is filled in place, since environments cannot be moved, and sealed last. Files and folders named in `volatile`
    may change afterwards. `is_current` can reject a whole folder, for what the key could not know beforehand.
    """
    path = folder(kind) / key[:40]
    if is_current is None and is_intact(path):  # nothing changes such an entry, so this needs no lock
        os.utime(path / SEAL)
        return path
    from filelock import FileLock

    with FileLock(f"{path}.lock"):
        if is_intact(path) and (is_current is None or is_current(path)):
            os.utime(path / SEAL)
            return path
        remove(path)
        path.mkdir()
        try:
            fill(path)
            seal(path, volatile)
        except BaseException:
            remove(path)
            raise
    return path


def seal(path: Path, volatile: tuple[str, ...] = ()) -> None:
    stamps = {name: _stamp(os.path.join(path, name)) for name in _files(str(path), {SEAL, "__pycache__", *volatile})}
    write_text(path / SEAL, json.dumps(stamps))


def is_intact(path: Path) -> bool:
    try:
        stamps = json.loads((path / SEAL).read_bytes())
        return all(stamp == _stamp(f"{path}/{name}") for name, stamp in stamps.items())
    except (OSError, ValueError, AttributeError):
        return False


def remove(path: Path) -> None:
    path = _at_any_length(path)
    with contextlib.suppress(OSError):
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    if os.name == "nt" and path.exists():  # Windows deletes no read-only file, and git's objects are such
        for name in _files(str(path), set()):
            with contextlib.suppress(OSError):
                os.chmod(path / name, stat.S_IWRITE)
        shutil.rmtree(path, ignore_errors=True)


def _at_any_length(path: Path) -> Path:
    """Spelt so, a Windows path may pass 260 characters. uv and some build tools make such files on any machine."""
    if os.name != "nt" or (whole := os.path.abspath(path)).startswith(("\\\\?\\", "\\\\.\\")):
        return path
    return Path("\\\\?\\UNC" + whole[1:] if whole.startswith("\\\\") else "\\\\?\\" + whole)


def _stamp(path: str) -> list[int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def _files(top: str, skipped: set[str]) -> Iterator[str]:
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name not in skipped]
        yield from (os.path.join(parent, name)[len(top) + 1 :] for name in files if name not in skipped)


_hold = functools.cache(hold_shared)
