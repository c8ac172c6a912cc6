"""Remembers what an installed distribution holds, for as long as its files keep their sizes and times."""

import contextlib
import functools
import marshal
import os
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from coimport import __version__
from coimport.errors import IncompleteError
from coimport.model.binaries import Binary, Distribution, Inventory, Symbols
from coimport.model.targets import Platform
from coimport.support import cache
from coimport.support.files import digest_of, write_bytes

Stamps = dict[str, tuple[int, int, int] | None]


def stamps_of(files: Iterable[str]) -> Stamps:
    stamps: Stamps = {}
    for file in files:
        try:
            status = os.stat(file)
            stamps[file] = (status.st_size, status.st_mtime_ns, status.st_ino)
        except OSError:
            stamps[file] = None
    return stamps


class FactCache:
    """A cache that cannot be read or written only costs time."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._folder: Path | None = None
        with contextlib.suppress(OSError):
            self._folder = cache.folder("scan")

    def _file(self, info: Path) -> Path | None:
        return self._folder and self._folder / digest_of(str(info), self._platform, sys.version, __version__)[:40]

    def load(self, info: Path) -> Inventory | None:
        file = self._file(info)
        if file is None:
            return None
        try:
            data = memoryview(file.read_bytes())
        except OSError:
            return None
        if data[:4] != _checksum(data[4:]):  # marshal must never see damaged bytes
            return None
        stamps, distribution, binaries = marshal.loads(data[4:])
        if stamps != stamps_of(stamps):
            return None
        return Inventory((Distribution(**distribution | {"platform": self._platform}),), tuple(map(_binary, binaries)))

    def save(self, info: Path, stamps: Stamps, inventory: Inventory) -> None:
        binaries = []
        for binary in inventory.binaries:
            binaries.append(vars(binary) | {"platform": binary.platform.value, "symbols": vars(binary.symbols)})
        data = marshal.dumps((stamps, vars(inventory.distributions[0]) | {"platform": None}, binaries))
        with contextlib.suppress(IncompleteError):
            if file := self._file(info):
                write_bytes(file, _checksum(data) + data)


def _binary(fields: dict[str, Any]) -> Binary:
    fields.update(platform=Platform(fields["platform"]), symbols=Symbols(**fields["symbols"]))
    return Binary(**fields)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data, _readers_stamp()).to_bytes(4)


@functools.cache
def _readers_stamp() -> int:
    """Stamp the readers' own files, since facts from other readers are stale."""
    here = Path(__file__).parent
    files = [*here.glob("*.py"), *here.glob("formats/*.py"), here.parent / "model" / "binaries.py"]
    return zlib.crc32(repr(stamps_of(sorted(map(str, files)))).encode())
