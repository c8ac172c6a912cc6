"""What every format's reader returns."""

from collections.abc import Iterable
from typing import NamedTuple

from coimport.model.binaries import Symbols
from coimport.model.targets import Platform


class Image(NamedTuple):
    platform: Platform
    archs: tuple[str, ...]
    own_name: str | None  # soname or install name
    needed: tuple[str, ...]
    symbols: Symbols
    delay_loaded: tuple[str, ...] = ()
    search_paths: tuple[str, ...] = ()
    linker: tuple[int, ...] | None = None
    file_version: tuple[int, ...] | None = None
    is_signed: bool = False
    signatures: tuple[tuple[int, int], ...] = ()  # Mach-O: where each signed architecture and its signature start
    # Offset and size of what holds constants. Machine code and debug records are full of would-be type names.
    constants: tuple[tuple[int, int], ...] = ()
    # ELF: offset and size of the code and data that get loaded. patchelf and strip may move these, but change none.
    contents: tuple[tuple[int, int], ...] = ()


def text(name: bytes) -> str:
    return name.decode("utf-8", "replace")


def lines(names: Iterable[bytes]) -> str:
    return text(b"\n".join(names))
