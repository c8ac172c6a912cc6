"""Measures and prunes the cache."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.support import cache
from coimport.support.locks import take_alone

# The other parts hold what tools write there, under names of their own choosing.
_KEYED = ("bindings", "builds", "environments", "locks", "python", "scan", "sdists", "wine")
_KEYED_FILE = re.compile(r"[0-9a-f]{16,40}(\.json|\.users|\.lock)?")


def sizes() -> dict[str, int]:
    """Bytes for each part. A file that several environments share counts once."""
    seen: set[int] = set()
    return {part.name: sum(_size(entry, seen) for entry in _entries(part)) for part in _parts()}


def prune(days: float) -> int:
    """Removes the entries unused for `days`, and returns the bytes freed."""
    if not _parts():
        return 0
    with _alone():
        before, limit = sum(sizes().values()), time.time() - days * 86400
        for entry in [entry for part in _parts() for entry in _entries(part)]:
            stamp = entry / cache.SEAL if (entry / cache.SEAL).exists() else entry
            if days <= 0 or stamp.lstat().st_mtime <= limit:
                cache.remove(entry)
        return before - sum(sizes().values())


def _parts() -> list[Path]:
    """Only the folders that coimport made, since COIMPORT_CACHE can name one that holds other things."""
    root = cache.root()
    return sorted(path for path in root.iterdir() if (path / cache.PART_MARK).exists()) if root.is_dir() else []


def _entries(part: Path) -> list[Path]:
    """Leaves out what someone else has put among them."""
    paths = [path for path in part.iterdir() if path.name != cache.PART_MARK]
    if part.name.removeprefix(cache.OWN_PREFIX) not in _KEYED:
        return paths
    locks = {path for path in paths if path.suffix == ".lock" and not path.lstat().st_size}
    folders = [path for path in paths if (path / cache.SEAL).exists() or Path(f"{path}.lock") in locks]
    files = [path for path in paths if path.is_file() and _KEYED_FILE.fullmatch(path.name)]
    return list({*folders, *files, *(lock for lock in locks if lock.with_suffix("") in folders)})


def _size(top: Path, seen: set[int]) -> int:
    total = 0
    for parent, _, files in os.walk(top) if top.is_dir() else [(str(top.parent), [], [top.name])]:
        for name in files:
            with contextlib.suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                total += 0 if status.st_ino in seen else status.st_size
                seen.add(status.st_ino)
    return total


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    with (cache.root() / cache.IN_USE).open("ab") as lock:
        if not take_alone(lock):
            raise IncompleteError("another coimport is using the cache", "Prune it once that has ended.")
        yield
