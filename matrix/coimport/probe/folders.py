"""Private views of folders that must not be changed: the user's working folder, and site-packages."""

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

from coimport.model.scenarios import Experiment
from coimport.support import cache
from coimport.support.files import digest_of

_LEVELS_ABOVE = 2
_LARGEST_COPIED = 2**18
_MOST_ENTRIES = 400


class Mirrors:
    """Lends each run a mirror of the working folder. Making one is slow, so one that was not changed is lent again."""

    def __init__(self) -> None:
        self._spare: list[tuple[Path, Path, object]] = []

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Path]:
        try:
            top, mirror, stamps = self._spare.pop()
        except IndexError:
            top = Path(tempfile.mkdtemp(prefix="coimport-"))
            weakref.finalize(self, shutil.rmtree, top, ignore_errors=True)
            mirror = _mirror_working_folder(Path.cwd(), top / "mirror")
            stamps = _stamps(top)
        yield mirror
        with contextlib.suppress(OSError):
            if _stamps(top) == stamps:
                self._spare.append((top, mirror, stamps))
                return
        shutil.rmtree(top, ignore_errors=True)


def _stamps(folder: str | Path) -> dict[str, object]:
    found: dict[str, object] = {}
    for entry in list(os.scandir(folder)):
        status = entry.stat(follow_symlinks=False)
        is_folder = entry.is_dir(follow_symlinks=False) and not getattr(status, "st_reparse_tag", 0)  # not a junction
        found[entry.name] = (status.st_mode, _stamps(entry.path) if is_folder else (status.st_size, status.st_mtime_ns))
    return found


def _mirror_working_folder(real: Path, scratch: Path) -> Path:
    """A folder in which relative reads find the user's files, and new files collide with nobody's.

    Small files and the nearest folders are copied, up to a limit. The rest, and the folders above, are links.
    """
    above = list(real.parents[:_LEVELS_ABOVE])
    mirror = scratch / real.relative_to(above[-1]) if above else scratch
    mirror.mkdir(parents=True)
    pending, room = [(real, mirror)], _MOST_ENTRIES
    for folder, copy in pending:
        for entry in _entries(folder):
            room -= 1
            with contextlib.suppress(OSError):
                if room > 0 and _is_worth_entering(entry, scratch):
                    (copy / entry.name).mkdir()
                    pending.append((entry, copy / entry.name))
                elif room > 0 and entry.is_file() and entry.stat().st_size <= _LARGEST_COPIED:
                    shutil.copy2(entry, copy / entry.name)
                else:
                    _link(entry, copy / entry.name)
    for folder, copy in zip(above, mirror.parents, strict=False):
        for entry in _entries(folder)[:_MOST_ENTRIES]:
            with contextlib.suppress(OSError):
                _link(entry, copy / entry.name)
    return mirror


def _is_worth_entering(entry: Path, scratch: Path) -> bool:
    is_own = scratch.is_relative_to(entry) or entry.name.startswith((".", "coimport-"))
    return entry.is_dir() and not entry.is_symlink() and not is_own and not (entry / "pyvenv.cfg").exists()


def overlay(sites: Sequence[Path], experiment: Experiment) -> Path:
    """A folder to put before `sites` on sys.path, in which the experiment's files take the place of theirs."""
    changed = {path: data for path, data in experiment.files if not path.startswith("..")}
    hidden = {*changed, *experiment.removed}
    tops = {path.partition("/")[0].removesuffix(".libs") for path in hidden}
    site = next((each for each in sites if any((each / path).exists() for path in hidden)), sites[0])

    def fill(folder: Path) -> None:
        for entry in _entries(site):
            # A library finds its neighbours by the way that it was reached, so a changed package needs real folders.
            if entry.is_dir() and entry.name.removesuffix(".libs") in tops:
                shutil.copytree(entry, folder / entry.name, copy_function=_share, ignore=lambda *_: ["__pycache__"])
            else:
                _link(entry, folder / entry.name)
        for path in hidden:
            if not path.startswith("..") and not (folder / path.partition("/")[0]).is_symlink():
                (folder / path).unlink(missing_ok=True)
        for path, data in changed.items():
            cache.remove(folder / path)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)

    stamps = [(entry.name, entry.lstat().st_mtime_ns) for entry in _entries(site)]
    contents = {path: hashlib.sha256(data).hexdigest() for path, data in changed.items()}
    return cache.entry("overlays", digest_of(site, stamps, contents, sorted(hidden))[:20], fill)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _share(source: str | Path, copy: str | Path) -> None:
    try:
        os.link(source, copy)
    except OSError:  # another drive
        shutil.copy2(source, copy)


def _link(real: Path, link: Path) -> None:
    if sys.platform == "win32":  # where a symbolic link needs a privilege
        import _winapi

        (_winapi.CreateJunction if real.is_dir() else _share)(str(real), str(link))
    else:
        link.symlink_to(real)
