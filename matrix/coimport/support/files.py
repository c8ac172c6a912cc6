"""Atomic writes, tolerant reads and digests."""

import contextlib
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from coimport.errors import IncompleteError, UsageError
from coimport.model.codec import encode


def read_text(path: Path) -> str:
    """Read a file that a person saved, with its line ends made `\\n`."""
    try:
        text, _ = decode(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    if "\0" in text:
        raise UsageError(f"{path} is not a text file", "Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes) -> tuple[str, str]:
    """Give the text and its encoding: that of a byte order mark, else UTF-8, else what Windows calls ANSI."""
    if data.isascii():  # nearly every file is, and the library is slow to import
        return data.decode(), "utf-8"
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def is_stream(path: Path) -> bool:
    """/dev/stdout must be written to, not replaced, even where it leads to a file."""
    return path.parent.as_posix() in ("/dev", "/dev/fd", "/proc/self/fd") or path.is_char_device() or path.is_fifo()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_stream(path):
            yield path
            return
        yield temporary
        os.replace(temporary, path)
    except OSError as error:
        hint = "Free some space, or choose a folder that you can write to."
        raise IncompleteError(f"cannot write {path}: {error.strerror}", hint) from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def rewrite(path: Path, data: bytes) -> None:
    """For a user's file: a link to it, and its permissions, stay."""
    real = path.resolve()
    with replacing(real) as temporary:
        temporary.write_bytes(data)
        if real.exists():
            shutil.copymode(real, temporary)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(encode(value), indent=1) + "\n")


def copy_file(source: Path, destination: Path) -> None:
    with replacing(destination) as temporary:
        shutil.copyfile(source, temporary)


def local_path(location: str) -> Path:
    """The path in a `file:` URL. Anything else is taken to be a path already."""
    if not location.startswith("file:"):
        return Path(location)
    url = urlsplit(location)
    path = unquote(url.path)
    if os.name == "nt":
        path = path.lstrip("/") if url.netloc in ("", "localhost") else f"//{url.netloc}{path}"
    return Path(path)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*values: object) -> str:
    """SHA-256 of plain values, paths and model objects."""
    return hashlib.sha256(json.dumps(encode(values), sort_keys=True, default=str).encode()).hexdigest()
