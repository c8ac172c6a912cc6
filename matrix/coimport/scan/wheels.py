"""Checks a wheel's directory before anything is inflated or installed."""

import posixpath
import re
import stat
import zipfile
from pathlib import Path
from typing import IO, NamedTuple

from coimport.errors import UnreadableError
from coimport.scan.archive import ArchiveError, member_bytes
from coimport.scan.formats.source import DamagedError, at_most
from coimport.scan.metadata import MAX_METADATA_BYTES
from coimport.scan.paths import is_named_like_library

MAX_MEMBERS = 500_000
MAX_WHEEL_BYTES = 64 << 30
# Real files shrink less than tenfold. Those that shrink a hundredfold are padding, and only so much is accepted.
PADDING_RATIO = 100
MAX_PADDED_LIBRARY_BYTES = 1000 << 20
MAX_PADDED_DATA_BYTES = 256 << 20
HINT = "Download or build the wheel again."
_ESCAPING = re.compile(r"^[/\\]|^[A-Za-z]:|(?:^|[/\\])\.\.(?:[/\\]|$)")
_DATA = re.compile(r"[^/]+\.data/([^/]+)/(.+)")


class Directory(NamedTuple):
    members: dict[str, zipfile.ZipInfo]  # by installed path
    metadata: zipfile.ZipInfo


def verify_wheel(path: Path) -> None:
    """Raises UnreadableError for what is no wheel, points outside itself, or would fill the disk."""
    read_directory(path)


def read_directory(path: Path) -> Directory:
    try:
        with path.open("rb") as file:
            return parse_directory(file)
    except OSError as error:
        raise UnreadableError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    except (DamagedError, ArchiveError) as error:
        raise UnreadableError(f"cannot read {path.name}: {error}", HINT) from error


def parse_directory(file: IO[bytes]) -> Directory:
    try:
        with zipfile.ZipFile(file) as archive:
            members, end = archive.infolist(), archive.start_dir
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError) as error:
        raise DamagedError("it is not a zip archive, or is cut short") from error
    at_most(len(members), MAX_MEMBERS, "members")
    for member in members:
        _check_member(member)
    files = [member for member in members if member.file_size or not member.filename.endswith("/")]
    _check_sizes(files)
    _check_places(files, end)
    for member in files:
        if stat.S_ISLNK(member.external_attr >> 16):
            _check_link(file, member)
    if len({member.filename for member in files}) < len({(member.filename, member.CRC) for member in files}):
        raise DamagedError("it holds two different members under one name")
    found = [member for member in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", member.filename)]
    if len(found) != 1:
        raise DamagedError(f"a wheel has one .dist-info folder with a METADATA file, and this has {len(found)}")
    at_most(found[0].file_size, MAX_METADATA_BYTES, "bytes of METADATA")
    return Directory({installed_path(member.filename): member for member in files}, found[0])


def _check_member(member: zipfile.ZipInfo) -> None:
    if _ESCAPING.search(member.filename):
        raise DamagedError(f"its member {member.filename!r} points outside the wheel")
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DamagedError(f"its member {member.filename!r} is encrypted, or compressed by a method other than deflate")


def _check_link(file: IO[bytes], member: zipfile.ZipInfo) -> None:
    if member.file_size <= 4096:  # no system makes a longer link
        target = posixpath.join(posixpath.dirname(member.filename), member_bytes(file, member).decode("latin-1"))
        if _ESCAPING.search(posixpath.normpath(target)):
            raise DamagedError(f"its member {member.filename!r} is a link that points outside the wheel")


def _check_sizes(members: list[zipfile.ZipInfo]) -> None:
    padded = [member for member in members if member.file_size > PADDING_RATIO * member.compress_size]
    libraries = sum(member.file_size for member in padded if is_named_like_library(member.filename))
    data = sum(member.file_size for member in padded) - libraries
    if libraries > MAX_PADDED_LIBRARY_BYTES or data > MAX_PADDED_DATA_BYTES:
        packed = sum(member.compress_size for member in padded)
        raise DamagedError(f"it looks like a zip bomb: {packed:,} bytes would inflate to {libraries + data:,}")
    at_most(sum(member.file_size for member in members), MAX_WHEEL_BYTES, "bytes when unpacked")


def _check_places(members: list[zipfile.ZipInfo], end: int) -> None:
    places = sorted((member.header_offset, member.header_offset + 30 + member.compress_size) for member in members)
    taken = 0
    for start, stop in [*places, (end, end)]:
        if start < taken:
            raise DamagedError("its members overlap or lie outside it, as in a damaged archive or a zip bomb")
        taken = stop


def installed_path(name: str) -> str:
    """Give a member's path within site-packages. Scripts, headers and data get one like `../scripts/NAME`."""
    name = name.replace("\\", "/")
    if match := _DATA.fullmatch(name):
        return match[2] if match[1] in ("platlib", "purelib") else f"../{match[1]}/{match[2]}"
    return name
