"""Repairs to built binaries: a pybind11 id of their own, or a library name of its own."""

import hashlib
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coimport.errors import IncompleteError, MissingToolError
from coimport.isolation.id_bytes import IdError, with_new_ids
from coimport.isolation.signatures import signed_again
from coimport.model.binaries import Binary
from coimport.model.targets import Platform
from coimport.scan.formats.detect import read_image
from coimport.scan.formats.image import Image
from coimport.scan.formats.source import DamagedError

_REBUILD = "Build it from source with `coimport build`, or ask its maintainers to."
_RENAME = "Ask its maintainers to give the library a unique name, as auditwheel and delvewheel do."


@dataclass(frozen=True)
class Rewrite:
    """Paths are relative to site-packages."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    removed: frozenset[str] = frozenset()


def with_own_ids(binaries: Sequence[Binary], read: Callable[[str], bytes], tag: str) -> Rewrite:
    """Binaries that shared an id still do, with each other and with any that are given the same `tag`."""
    ids = sorted({each for binary in binaries for each in binary.pybind11_ids})
    if not ids:
        names = ", ".join(binary.path for binary in binaries)
        raise IncompleteError(f"found no pybind11 id in {names}", _REBUILD)
    files = {}
    for binary in binaries:
        data = read(binary.path)
        try:
            if (changed := with_new_ids(data, ids, tag)) != data:
                files[binary.path] = _signed_as_before(binary, data, changed, _REBUILD)
        except IdError as error:
            raise IncompleteError(f"cannot give {binary.path} its own pybind11 id: {error}", _REBUILD) from error
    return Rewrite(files)


def with_library_renamed(library: Binary, binaries: Sequence[Binary], read: Callable[[str], bytes]) -> Rewrite:
    """Copies of the library under other file names, which is how a wheel holds symbolic links, go along."""
    old = library.library_name or library.name
    if library.platform is Platform.MACOS or library.module or "/" in old:
        raise IncompleteError(f"cannot rename {library.path}: it is not a plain ELF or Windows library", _RENAME)
    is_windows = library.platform is Platform.WINDOWS
    new = _unique_name(old, library.distribution.encode() + read(library.path), same_length=is_windows)
    files, removed = {}, set()
    for binary in {each.path: each for each in (*binaries, library)}.values():
        is_copy = binary.library_name == library.library_name and binary.distribution == library.distribution
        if not is_copy and old not in binary.needed:
            continue
        path, data = binary.path, read(binary.path)
        if not is_windows:
            data = _patchelf(binary, data, ["--set-soname", new] if is_copy else ["--replace-needed", old, new])
        elif not is_copy:  # Windows goes by the file's name alone, so a signed library can be renamed
            data = _signed_as_before(binary, data, with_dll_renamed(data, old, new), _RENAME)
        image = _image(binary, data)
        if not (is_windows or image.own_name == new if is_copy else new in image.needed and old not in image.needed):
            raise IncompleteError(f"cannot rename {old} in {path}: the old name is still there", _RENAME)
        if is_copy and (binary.name.lower() if is_windows else binary.name) == old:
            removed.add(path)
            path = path.removesuffix(binary.name) + new
        files[path] = data
    return Rewrite(files, frozenset(removed))


def with_dll_renamed(data: bytes, old: str, new: str) -> bytes:
    """In imports, delayed imports and LoadLibraryA's strings. The names have one length, so nothing moves."""
    name = re.compile(rb"(?<![\w.+-])%b(?=\0)" % re.escape(old.encode()), re.IGNORECASE)
    return name.sub(lambda _: new.encode(), data)


def _unique_name(old: str, seed: bytes, *, same_length: bool) -> str:
    stem, dot, suffix = old.partition(".")
    digest = hashlib.sha256(seed).hexdigest()
    if not same_length:
        return f"{stem}-{digest[:8]}{dot}{suffix}"
    if len(stem) < 3 or not stem.isascii():
        raise IncompleteError(f"cannot rename {old}: its name has too few letters to make a unique one", _RENAME)
    kept = stem[:-6]
    return f"{kept}{digest[: len(stem) - len(kept)]}{dot}{suffix}"


def _patchelf(binary: Binary, data: bytes, options: list[str]) -> bytes:
    """It adds the new name to the string table, where the old one may share its bytes with other names."""
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not (program := shutil.which("patchelf", path=folders)):
        raise MissingToolError("renaming a Linux library needs patchelf", "Run: pip install patchelf")
    with tempfile.TemporaryDirectory(prefix="coimport-") as folder:
        file = Path(folder, "library")
        file.write_bytes(data)
        done = subprocess.run([program, *options, file], capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise IncompleteError(f"patchelf could not change {binary.path}", _RENAME, done.stderr)
        return file.read_bytes()


def _signed_as_before(binary: Binary, old: bytes, new: bytes, hint: str) -> bytes:
    image = _image(binary, old)
    try:
        if signed := signed_again(image, old, new) if image.is_signed else new:
            return signed
    except DamagedError as error:
        raise IncompleteError(f"cannot change {binary.path}: {error}", hint) from error
    raise IncompleteError(f"cannot change {binary.path}: it is signed, and coimport cannot sign it again", hint)


def _image(binary: Binary, data: bytes) -> Image:
    try:
        return read_image(data)
    except DamagedError as error:
        raise IncompleteError(f"cannot read {binary.path}: {error}", "Reinstall its package.") from error
