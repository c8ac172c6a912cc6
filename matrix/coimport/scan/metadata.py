"""The few things that a scan needs from METADATA, RECORD and a wheel's name."""

import csv
import re
from typing import NamedTuple

from coimport.model.targets import Platform
from coimport.scan.formats.source import DamagedError

MAX_METADATA_BYTES = 64 << 20
_FIELD = re.compile(r"^(name|version|requires-dist):[ \t]*(.*)", re.IGNORECASE | re.MULTILINE)
_NAME_AND_EXTRAS = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?")
_EXTRA = re.compile(r"""\bextra\s*==\s*["']([^"']*)["']""")
_OPERAND = r"""([\w.]+|"[^"]*"|'[^']*')"""
_COMPARISON = re.compile(rf"{_OPERAND}\s*(?:[=!<>~]=+|[<>]|\bnot\s+in\b|\bin\b)\s*{_OPERAND}")
_TAGS = {"linux": Platform.LINUX, "win": Platform.WINDOWS, "macosx": Platform.MACOS}


class Metadata(NamedTuple):
    name: str
    version: str
    requires: tuple[str, ...]


def normalized(name: str) -> str:
    """Normalize a name as `packaging` does, which takes longer to import than a warm scan takes to run."""
    return re.sub(r"[-_.]+", "-", name).lower()


def parse_metadata(data: bytes, folder: str) -> Metadata:
    """Parse METADATA. `folder` is like `name-1.0.dist-info`, and stands in for fields that are absent."""
    name, _, version = folder.rpartition(".")[0].partition("-")
    fields, lines = {}, []
    for key, value in _FIELD.findall(data.decode("utf-8-sig", "replace").replace("\r\n", "\n").partition("\n\n")[0]):
        if key.lower() != "requires-dist":
            fields[key.lower()] = value.strip()
        else:
            lines.append(value)
    name, version = fields.get("name") or name, fields.get("version") or version.partition("-")[0]
    return Metadata(normalized(name), version, _always_required(normalized(name), lines))


def _always_required(name: str, lines: list[str]) -> tuple[str, ...]:
    """Name what a plain install brings in. A package that requires an extra of its own always has that extra."""
    required, extras = [], {""}
    plain = [line for line in lines if not needs_an_extra(line)]
    for line in plain:
        match = _NAME_AND_EXTRAS.match(line)
        if not match:
            continue
        if normalized(match[1]) != name:
            required.append(normalized(match[1]))
            continue
        added = {normalized(extra.strip()) for extra in (match[2] or "").split(",")} - extras
        extras |= added
        plain += [other for other in lines if added.intersection(map(normalized, _EXTRA.findall(other)))]
    return tuple(dict.fromkeys(required))


def needs_an_extra(requirement: str) -> bool:
    """Say whether no plain install on any system brings it in. A marker like `linux or extra` holds without one."""
    marker = requirement.partition(";")[2]
    if not re.search(r"\bextra\b", marker):
        return False
    if not re.search(r"\bor\b|\bnot\b|!=", marker):  # the usual kind, which needs no slow import
        return True
    from packaging.markers import Marker

    on_any_system = _COMPARISON.sub(lambda found: found[0] if "extra" in found.groups() else "extra == ''", marker)
    try:
        return not Marker(on_any_system).evaluate({"extra": ""})
    except ValueError:
        return True


def parse_record(data: bytes) -> dict[str, str]:
    """Map paths to their digests, without cached bytecode."""
    try:
        rows = [row for row in csv.reader(data.decode("utf-8-sig", "replace").splitlines()) if row]
    except csv.Error as error:
        raise DamagedError(f"it is not valid CSV ({error})") from error
    if b"\0" in data or (rows and len(rows[-1]) < 2 and not data.endswith(b"\n")):
        raise DamagedError("it is cut short or damaged")
    return {row[0].replace("\\", "/"): "".join(row[1:2]) for row in rows if "__pycache__" not in row[0]}


def same_bytes(digests: str, others: str) -> bool | None:
    """Compare files by the first algorithm that both name. Give None if there is none, as without a RECORD."""
    theirs = {digest.partition("=")[0]: digest for digest in others.split()}
    for digest in digests.split():
        if other := theirs.get(digest.partition("=")[0]):
            return digest == other
    return None


def wheel_platform(file_name: str) -> Platform | None:
    tag = file_name.rpartition("-")[2]
    found = {platform for word, platform in _TAGS.items() if word in tag}
    return found.pop() if len(found) == 1 else None
