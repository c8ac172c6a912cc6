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
    renamed: Binary | None = None  # the library that has another name now


def with_own_ids(binaries: Sequence[Binary], read: Callable[[str], bytes], tag: str) -> Rewrite:
    """Give the binaries new ids. Those that shared one still do, also with any that get the same `tag` later."""
    ids = sorted(frozenset().union(*(binary.pybind11_ids for binary in binaries)))
    if not ids:
        names = ", ".join(binary.path for binary in binaries)
        raise IncompleteError(f"found no pybind11 id in {names}", _REBUILD)
    files = {}
    for binary in binaries:
        data = read(binary.path)
        try:
            changed = with_new_ids(data, ids, tag)
        except IdError as error:
            raise IncompleteError(f"cannot give {binary.path} its own pybind11 id: {error}", _REBUILD) from error
        if changed != data:
            files[binary.path] = _signed_as_before(binary, data, changed, _REBUILD)
    return Rewrite(files)


def with_library_renamed(library: Binary, binaries: Sequence[Binary], read: Callable[[str], bytes]) -> Rewrite:
    """Give the library a unique name, in itself and in the `binaries` that need it.

    Copies of the library under other file names, which is how a wheel holds symbolic links, go along.
    """
    old = library.library_name or library.name
    if library.platform is Platform.MACOS or library.module or "/" in old:
        raise IncompleteError(f"cannot rename {library.path}: it is not a plain ELF or Windows library", _RENAME)
    is_windows = library.platform is Platform.WINDOWS
    new = _unique_name(old, library.distribution.encode() + read(library.path), same_length=is_windows)
    files, removed = {}, set()
    for binary in dict.fromkeys([*binaries, library]):
        if (binary.distribution, binary.library_name) == (library.distribution, library.library_name):
            path, file_name = binary.path, binary.name.lower() if is_windows else binary.name
            if file_name == old:
                removed.add(path)
                path = path.removesuffix(binary.name) + new
            files[path] = _with_own_name(binary, read(binary.path), old, new)
        elif old in binary.needed:
            files[binary.path] = _with_needed_name(binary, read(binary.path), old, new)
    return Rewrite(files, frozenset(removed), library)


def _with_own_name(library: Binary, data: bytes, old: str, new: str) -> bytes:
    if library.platform is Platform.WINDOWS:  # it goes by the file's name alone, so a signed library can be renamed
        return data
    changed = _patchelf(library, data, ["--set-soname", new])
    if _image(library, changed).own_name != new:
        raise IncompleteError(f"cannot rename {old} in {library.path}: the old name is still there", _RENAME)
    return changed


def _with_needed_name(user: Binary, data: bytes, old: str, new: str) -> bytes:
    if user.platform is Platform.WINDOWS:
        changed = _signed_as_before(user, data, with_dll_renamed(data, old, new), _RENAME)
    else:
        changed = _patchelf(user, data, ["--replace-needed", old, new])
    needed = _image(user, changed).needed
    if old in needed or new not in needed:
        raise IncompleteError(f"cannot rename {old} in {user.path}: the old name is still there", _RENAME)
    return changed


def with_dll_renamed(data: bytes, old: str, new: str) -> bytes:
    """Rename it in imports, delayed imports and LoadLibraryA's strings. The names are of one length."""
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
    """Run patchelf, which adds a name to the string table. The old one may share its bytes with other names."""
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
    if not image.is_signed:
        return new
    try:
        signed = signed_again(image, old, new)
    except DamagedError as error:
        raise IncompleteError(f"cannot change {binary.path}: {error}", hint) from error
    if signed is None:
        raise IncompleteError(f"cannot change {binary.path}: it is signed, and coimport cannot sign it again", hint)
    return signed


def _image(binary: Binary, data: bytes) -> Image:
    try:
        return read_image(data)
    except DamagedError as error:
        raise IncompleteError(f"cannot read {binary.path}: {error}", "Reinstall its package.") from error
