"""The folder of `--fix`. Nothing in it is deleted, and a file is replaced only while it is as coimport wrote it."""

import hashlib
import itertools
import os
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from coimport.errors import IncompleteError, UsageError
from coimport.support.files import copy_file, write_bytes
from coimport.support.ownership import require_replaceable

CONSTRAINTS = "constraints.txt"
MODULE = "coimport_fix.py"
REPORT = "report.md"
WHEELS = "wheels/"

_MARK = "Written by coimport"
_SEALED_LINE = re.compile(rb"(?:# |<!-- )%b( \(([0-9a-f]{16})\))" % _MARK.encode())


def claim(folder: Path) -> None:
    """Refuse a folder that was probably named by mistake, before any time is spent."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--fix needs a folder, and {folder} is a file", "Give it the name of a new folder.")
    for name in (CONSTRAINTS, REPORT):
        require_replaceable(folder / name, "--fix", re.compile(rb".*" + _MARK.encode(), re.DOTALL))


@dataclass(frozen=True)
class FixFolder:
    """Each file carries a digest of itself, by which an edit shows."""

    path: Path
    in_use: frozenset[str] = frozenset()  # files that the failing program relies on

    def free_name(self, name: str) -> str:
        """Return `name`, or one like coimport_fix_2.py if that file must stay."""
        stem, suffix = os.path.splitext(name)
        candidate = name
        for number in itertools.count(2):
            path = self.path / candidate
            if candidate not in self.in_use and (not os.path.lexists(path) or _is_unedited_text(path)):
                break
            candidate = f"{stem}_{number}{suffix}"
        return candidate

    def write_text(self, name: str, text: str) -> None:
        """Write `text` under a `free_name`. It goes on from the comment that says who wrote the file."""
        start = f"<!-- {_MARK}" if name.endswith(".md") else f"# {_MARK}"
        rest = text.encode("utf-8", "backslashreplace")
        write_bytes(self.path / name, f"{start} ({_digest(start.encode() + rest)})".encode() + rest)

    def add_wheel(self, wheel: Path) -> str:
        """Seal `wheel` and copy it in. A wheel's name cannot change, so one that was edited is in the way."""
        name = WHEELS + wheel.name
        if os.path.lexists(self.path / name) and not _is_unedited_wheel(self.path / name):
            raise IncompleteError(f"{self.path / name} is not as coimport wrote it, so it was not replaced")
        with zipfile.ZipFile(wheel, "a") as archive:
            archive.comment = _seal_of(archive)
        copy_file(wheel, self.path / name)
        return name

    def remedies(self) -> list[str]:
        """List the remedies in the folder, whichever run wrote them."""
        patterns = ("coimport_fix*.py", "constraints*.txt", f"{WHEELS}*[+.]coimport-*.whl")
        names = []
        for pattern in patterns:
            for path in sorted(self.path.glob(pattern)):
                if path.is_file() and (path.suffix == ".whl" or _MARK.encode() in path.read_bytes()):
                    names.append(path.relative_to(self.path).as_posix())
        return names


def _is_unedited_text(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    data = path.read_bytes()
    sealed = _SEALED_LINE.match(data)
    return sealed is not None and sealed[2].decode() == _digest(data.replace(sealed[1], b"", 1))


def _is_unedited_wheel(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _seal_of(archive)
    except (OSError, zipfile.BadZipFile):
        return False


def _seal_of(archive: zipfile.ZipFile) -> bytes:
    members = [(member.filename, member.CRC, member.file_size) for member in archive.infolist()]
    return f"{_MARK} ({_digest(ascii(members).encode())})".encode()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
