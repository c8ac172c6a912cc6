"""Measures and prunes the cache."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.support import cache
from coimport.support.locks import take_alone


def sizes() -> dict[str, int]:
    """Bytes for each part. A file that several environments share counts once."""
    seen: set[int] = set()
    return {part.name: _size(part, seen) for part in _parts()}


def prune(days: float) -> int:
    """Removes the entries unused for `days`, and returns the bytes freed."""
    if not _parts():
        return 0
    with _alone():
        before, limit = sum(sizes().values()), time.time() - days * 86400
        for entry in [entry for part in _parts() for entry in part.iterdir() if entry.name != cache.PART_MARK]:
            stamp = entry / cache.SEAL if (entry / cache.SEAL).exists() else entry
            if days <= 0 or stamp.lstat().st_mtime <= limit:
                cache.remove(entry)
        return before - sum(sizes().values())


def _parts() -> list[Path]:
    """Only the folders that coimport made, since COIMPORT_CACHE can name one that holds other things."""
    root = cache.root()
    return sorted(path for path in root.iterdir() if (path / cache.PART_MARK).exists()) if root.is_dir() else []


def _size(top: Path, seen: set[int]) -> int:
    total = 0
    for parent, _, files in os.walk(top):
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
