"""Chooses which of the user's files an exercise gets a copy of.

Whatever the exercise names is taken, at any size. So is a little of everything else, nearest first.
"""

import fnmatch
import os
import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

_QUOTED = re.compile(r"""'([^'\n]*)'|"([^"\n]*)\"""")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%\d*[sd]")
_BETWEEN_WORDS = re.compile(r"""[\s/\\'":;,=<>()|&]+""")
_MADE_BY_TOOLS = (".git", ".hg", ".nox", ".tox", "__pycache__", "node_modules", "site-packages", "conda-meta")


@dataclass
class _Allowance:
    entries: int
    size: int

    def take(self, size: int) -> bool:
        if self.entries <= 0 or size > self.size:
            return False
        self.entries -= 1
        self.size -= size
        return True


@dataclass
class Selection:
    """The paths are the user's own, and a folder comes before what it holds."""

    folders: list[Path] = field(default_factory=list)
    files: dict[Path, os.stat_result] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)  # names of files and folders

    @property
    def size(self) -> int:
        return sum(status.st_size for status in self.files.values())


def names_in_source(source: str) -> set[str]:
    """Lists what the strings of a script may call a file. A placeholder in one becomes a wildcard."""
    names = set()
    for single, double in _QUOTED.findall(source):
        text = _PLACEHOLDER.sub("*", single or double)
        if not os.path.isabs(text):
            names |= names_in_message(text)
            names.update(re.split(r"[/\\]", text))
    return names


def names_in_message(message: str) -> set[str]:
    """Lists what a message may call a file."""
    names = set(_BETWEEN_WORDS.split(message))
    for single, double in _QUOTED.findall(message):
        names.update(re.split(r"[/\\]", single or double))
    return names


def select(working: Path, top: Path, names: Collection[str], skipped: Collection[Path]) -> Selection:
    """Chooses from the `working` folder, and from those above it as far as `top`."""
    chooser = _Chooser(names, skipped)
    chooser.walk(working, chooser.for_unnamed)
    inner = working
    while inner != top and ".." in names:
        chooser.walk(inner.parent, None, besides=inner.name)
        inner = inner.parent
    return chooser.selection


class _Chooser:
    def __init__(self, names: Collection[str], skipped: Collection[Path]) -> None:
        self.selection = Selection()
        self.for_unnamed = _Allowance(1000, 64 * 2**20)
        self.for_listed = _Allowance(20_000, 8 * 2**30)
        self._names = {name.lower() for name in names}
        self._skipped = {folder.resolve() for folder in skipped}
        patterns = [fnmatch.translate(name) for name in self._names if "*" in name and re.search(r"\w", name)]
        self._pattern = re.compile("|".join(patterns) or "$^")

    def walk(self, start: Path, allowance: _Allowance | None, besides: str = "") -> None:
        """Takes what is named, and as much else as `allowance` lets it."""
        pending = deque([(start, allowance, allowance is not None and "." in self._names)])
        while pending:
            folder, allowance, is_named = pending.popleft()
            entries = [entry for entry in _entries(folder) if folder != start or entry.name != besides]
            if is_named and not any(entry.name.lower() in self._names for entry in entries):
                allowance = self.for_listed  # the exercise lists this folder, or hands it over whole
            for entry in entries:
                if self._take(entry, allowance) and entry.is_dir():
                    pending.append((Path(entry), allowance or self.for_unnamed, entry.name.lower() in self._names))

    def _take(self, entry: os.DirEntry[str], allowance: _Allowance | None) -> bool:
        path, name = Path(entry), entry.name.lower()
        try:
            status = entry.stat()
        except OSError:
            return False
        is_folder = entry.is_dir()
        if not (self._can_enter(path) if is_folder else entry.is_file()):
            return False
        if self._pattern.match(name):
            allowance = self.for_listed
        elif is_folder and (name in _MADE_BY_TOOLS or os.path.exists(path / "pyvenv.cfg")):
            allowance = None
        if name not in self._names and not (allowance and allowance.take(0 if is_folder else status.st_size)):
            self.selection.left_out.add(entry.name)
            return False
        if is_folder:
            self.selection.folders.append(path)
        else:
            self.selection.files[path] = status
        return True

    def _can_enter(self, folder: Path) -> bool:
        """Refuses coimport's own folders, and a link that leads back to a folder on the way to it."""
        real = folder.resolve()
        if real in self._skipped:
            return False
        return real == folder or all(above.resolve() != real for above in folder.parents)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []
