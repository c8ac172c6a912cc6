"""Writes a wheel with a right RECORD."""

import base64
import csv
import hashlib
import io
import stat
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from coimport.support.files import copy_file


class Member(NamedTuple):
    name: str
    data: bytes
    is_executable: bool = False


def info_folder(paths: Iterable[str]) -> str | None:
    """Find the wheel's own .dist-info folder, and not that of a package which it has vendored."""
    for path in paths:
        folder, _, rest = path.partition("/")
        if folder.endswith(".dist-info") and rest == "WHEEL":
            return folder
    return None


def record_digest(data: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def write_wheel(wheel: Path, members: Iterable[Member], info: str) -> None:
    """Write the members and a new RECORD, in the folder `info`. Equal members give equal bytes."""
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with tempfile.TemporaryDirectory(prefix="coimport-") as folder:
        with zipfile.ZipFile(Path(folder, "wheel"), "w") as archive:
            for member in members:
                if member.name not in (f"{info}/RECORD", f"{info}/RECORD.jws", f"{info}/RECORD.p7s"):
                    _add(archive, member)
                    rows.writerow((member.name, record_digest(member.data), len(member.data)))
            rows.writerow((f"{info}/RECORD", "", ""))
            _add(archive, Member(f"{info}/RECORD", record.getvalue().encode()))
        copy_file(Path(folder, "wheel"), wheel)


def _add(archive: zipfile.ZipFile, member: Member) -> None:
    entry = zipfile.ZipInfo(member.name)
    entry.create_system = 3  # Unix, so that the mode counts
    entry.external_attr = (stat.S_IFREG | (0o755 if member.is_executable else 0o644)) << 16
    archive.writestr(entry, member.data, zipfile.ZIP_DEFLATED)
