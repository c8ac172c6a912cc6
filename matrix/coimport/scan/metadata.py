"""The few things that a scan needs from METADATA, RECORD and a wheel's name."""

import csv
import re
from typing import NamedTuple

from coimport.model.targets import Platform
from coimport.scan.formats.source import DamagedError

MAX_METADATA_BYTES = 64 << 20
_FIELD = re.compile(r"^(name|version|requires-dist):[ \t]*(.*)", re.IGNORECASE | re.MULTILINE)
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_TAGS = {"linux": Platform.LINUX, "win": Platform.WINDOWS, "macosx": Platform.MACOS}


class Metadata(NamedTuple):
    name: str
    version: str
    requires: tuple[str, ...]


def normalized(name: str) -> str:
    """As `packaging` does it, which takes longer to import than a warm scan takes to run."""
    return re.sub(r"[-_.]+", "-", name).lower()


def parse_metadata(data: bytes, folder: str) -> Metadata:
    """`folder` is like `name-1.0.dist-info`, and stands in for fields that are absent."""
    name, _, version = folder.rpartition(".")[0].partition("-")
    fields, requires = {}, []
    for key, value in _FIELD.findall(data.decode("utf-8-sig", "replace").replace("\r\n", "\n").partition("\n\n")[0]):
        if key.lower() != "requires-dist":
            fields[key.lower()] = value.strip()
        elif (match := _NAME.match(value)) and not re.search(r"\bextra\b", value.partition(";")[2]):
            requires.append(normalized(match[0]))
    name, version = fields.get("name") or name, fields.get("version") or version.partition("-")[0]
    return Metadata(normalized(name), version, tuple(dict.fromkeys(requires)))


def parse_record(data: bytes) -> dict[str, str]:
    """Paths and their digests, without bytecode."""
    try:
        rows = [row for row in csv.reader(data.decode("utf-8-sig", "replace").splitlines()) if row]
    except csv.Error as error:
        raise DamagedError(f"it is not valid CSV ({error})") from error
    if b"\0" in data or (rows and len(rows[-1]) < 2 and not data.endswith(b"\n")):
        raise DamagedError("it is cut short or damaged")
    return {row[0].replace("\\", "/"): "".join(row[1:2]) for row in rows if not row[0].endswith(".pyc")}


def same_bytes(digests: str, others: str) -> bool | None:
    """By the first algorithm that both name. None if there is none, as for a file installed without a RECORD."""
    theirs = {digest.partition("=")[0]: digest for digest in others.split()}
    for digest in digests.split():
        if other := theirs.get(digest.partition("=")[0]):
            return digest == other
    return None


def wheel_platform(file_name: str) -> Platform | None:
    tag = file_name.rpartition("-")[2]
    found = {platform for word, platform in _TAGS.items() if word in tag}
    return found.pop() if len(found) == 1 else None
