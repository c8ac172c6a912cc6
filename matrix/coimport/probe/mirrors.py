"""Gives each run of an exercise a private copy of the user's working folder.

A mirror holds no link to the user's files, so no write can reach them, whichever program makes it. It is kept from
run to run, and only what a run changed is copied again.
"""

import atexit
import contextlib
import errno
import functools
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.hosts.links import clone
from coimport.probe.wanted_files import Selection, names_in_message, names_in_source, select
from coimport.support import cache

_LARGE_FILE = 2**24
_MOST_BYTES_AT_ONCE = 2**30  # runs take turns, rather than keep more copies than this


class Mirrors:
    """The mirrors of one working folder. Safe to use from several threads."""

    def __init__(self, working: Path) -> None:
        self._working = working
        self._scratch = Path(tempfile.mkdtemp(prefix="coimport-"))
        atexit.register(cache.remove, self._scratch)
        self._names: set[str] = set()
        self._left_out: set[str] = set()
        self._spare: list[Path] = []
        self._lent = 0
        self._turn = threading.Condition()

    @contextlib.contextmanager
    def borrowed(self, sources: Iterable[str]) -> Iterator[Path]:
        """Lends a working folder to a run of the exercises that have these `sources`."""
        top = Path(self._working.anchor)
        with self._turn:
            for source in sources:
                self._names |= names_in_source(source)
            selection = select(self._working, top, self._names, [self._scratch, cache.root()])
            self._left_out |= selection.left_out
            self._turn.wait_for(lambda: not self._lent or (self._lent + 1) * selection.size <= _MOST_BYTES_AT_ONCE)
            self._lent += 1
            mirror = self._spare.pop() if self._spare else Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            _refresh(mirror, top, self._working, selection)
            yield mirror / self._working.relative_to(top)
        finally:
            with self._turn:
                self._lent -= 1
                self._spare.append(mirror)
                self._turn.notify_all()

    def names_taken(self) -> frozenset[str]:
        with self._turn:
            return frozenset(self._names)

    def take_what_was_missed(self, error: str, taken_before: frozenset[str]) -> bool:
        """Adds the files that an exercise's `error` names to later mirrors. Says whether its own mirror lacked any."""
        with self._turn:
            missed = (names_in_message(error) & self._left_out) - taken_before
            if missed:
                self._names |= names_in_message(error)
            return bool(missed)


def mirrors_here() -> Mirrors:
    with _lock:
        return _mirrors_of(Path.cwd())


_lock = threading.Lock()
_mirrors_of = functools.cache(Mirrors)


def _refresh(mirror: Path, top: Path, working: Path, selection: Selection) -> None:
    """Makes `mirror` hold the selection and nothing else."""
    folders = {mirror / path.relative_to(top) for path in (*working.parents, working, *selection.folders)}
    missing = {mirror / path.relative_to(top): path for path in selection.files}
    pending = [mirror]
    for folder in pending:
        os.chmod(folder, 0o700)
        for entry in list(os.scandir(folder)):
            path, status = Path(entry), entry.stat(follow_symlinks=False)
            is_junction = getattr(status, "st_reparse_tag", 0)
            if path in folders and entry.is_dir(follow_symlinks=False) and not is_junction:
                pending.append(path)
            elif path in missing and _stamp(status) == _stamp(selection.files[missing[path]]):
                del missing[path]
            else:
                cache.remove(path)
    for folder in sorted(folders.difference(pending)):
        folder.mkdir(exist_ok=True)
    for copy, original in missing.items():
        _copy(original, copy, selection.files[original].st_size)


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mode, status.st_size, status.st_mtime_ns


def _copy(original: Path, copy: Path, size: int) -> None:
    if size >= _LARGE_FILE and clone(original, copy):
        return
    try:
        shutil.copy2(original, copy)
    except OSError as error:  # a file that the user cannot read is no loss to the exercise
        cache.remove(copy)
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            hint = "Set TMPDIR to a folder with more free space."
            raise IncompleteError(f"there is no room for the exercise's own copy of {original}", hint) from error
