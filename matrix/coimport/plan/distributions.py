"""What a wheel or an sdist says about itself."""

import base64
import contextlib
import email
import hashlib
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from email.message import Message
from pathlib import Path

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from coimport.config.subjects import is_from_an_index
from coimport.errors import UnreadableError
from coimport.scan.formats.source import DamagedError
from coimport.scan.metadata import parse_record

_LARGEST_METADATA = 4 * 2**20
_DAMAGE = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error, DamagedError)
_HINT = "Build or download it again."


def name_and_version(file_name: str) -> tuple[str, Version]:
    """Read a file's name. Raises ValueError for one that is no wheel's or sdist's."""
    if not re.fullmatch(r"[\w.+!-]+", file_name, re.ASCII):
        raise ValueError(file_name)
    return parse_wheel_filename(file_name)[:2] if file_name.endswith(".whl") else parse_sdist_filename(file_name)


def read_metadata(file: Path, *, whole: bool = False) -> Message:
    """Read METADATA or PKG-INFO. `whole` also sees that a tar archive has an end. An error starts with "it"."""
    wanted = re.compile(r"[^/]+\.dist-info/METADATA" if file.suffix == ".whl" else r"[^/]+/PKG-INFO")
    with _unless_damaged("it is damaged or cut short"):
        if file.suffix in (".whl", ".zip"):
            with zipfile.ZipFile(file) as zipped:
                for name in filter(wanted.fullmatch, zipped.namelist()):
                    with zipped.open(name) as member:
                        return email.message_from_bytes(member.read(_LARGEST_METADATA))
        else:
            with tarfile.open(file) as sdist:
                for entry in sdist.getmembers() if whole else sdist:
                    if wanted.fullmatch(entry.name) and (content := sdist.extractfile(entry)):
                        return email.message_from_bytes(content.read(_LARGEST_METADATA))
    raise UnreadableError("it has no metadata file", _HINT)


def dependencies_in(metadata: Message) -> tuple[str, ...]:
    """List what an index must serve to install it. Those of its extras have that in their markers."""
    dependencies = []
    for value in metadata.get_all("Requires-Dist", []):
        line = " ".join(str(value).split())
        if is_from_an_index(line):
            dependencies.append(line)
    return tuple(dependencies)


def require_intact(wheel: Path) -> None:
    """Check that every member unpacks, and matches its hash in RECORD. Check the wheel's size limits first."""
    with _unless_damaged(f"{wheel.name} is damaged: it cannot be unpacked"), zipfile.ZipFile(wheel) as zipped:
        names = zipped.namelist()
        recorded: dict[str, str] = {}
        for name in names:
            if re.fullmatch(r"[^/]+\.dist-info/RECORD", name):
                recorded.update(parse_record(zipped.read(name)))
        if lacking := {path for path, digest in recorded.items() if digest} - set(names):
            raise UnreadableError(f"{wheel.name} is damaged: it lacks {min(lacking)}, which its RECORD lists", _HINT)
        for name in names:
            digest = hashlib.sha256()
            with zipped.open(name) as member:
                while chunk := member.read(2**20):
                    digest.update(chunk)
            algorithm, _, stated = recorded.get(name, "").partition("=")
            spellings = (base64.urlsafe_b64encode(digest.digest()).decode().rstrip("="), digest.hexdigest())
            if algorithm == "sha256" and stated.rstrip("=") not in spellings:
                raise UnreadableError(f"{wheel.name} is damaged: {name} does not match its hash in RECORD", _HINT)


def holds_module(wheel: Path, module: str) -> bool:
    """Tell whether the wheel has a module or package of that name. False if it cannot be read."""
    path = re.escape(module.replace(".", "/"))
    member = re.compile(rf"([^/]+\.data/(plat|pure)lib/)?{path}(/.+|\.py|(\.[^./]+)?\.(so|pyd))")
    with contextlib.suppress(*_DAMAGE), zipfile.ZipFile(wheel) as zipped:
        return any(map(member.fullmatch, zipped.namelist()))
    return False


@contextlib.contextmanager
def _unless_damaged(message: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UnreadableError(message, _HINT) from error
