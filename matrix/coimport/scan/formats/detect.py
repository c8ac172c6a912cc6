"""Picks a reader by a file's first bytes."""

from collections.abc import Callable

from coimport.model.targets import Platform
from coimport.scan.formats.elf import read_elf
from coimport.scan.formats.image import Image
from coimport.scan.formats.macho import THIN, UNIVERSAL, read_macho
from coimport.scan.formats.pe import read_pe
from coimport.scan.formats.source import BytesSource, DamagedError, Source

READERS: dict[Platform, Callable[[Source], Image | None]] = {
    Platform.LINUX: read_elf,
    Platform.WINDOWS: read_pe,
    Platform.MACOS: read_macho,
}


def platform_of(head: bytes) -> Platform | None:
    if head.startswith(b"\x7fELF"):
        return Platform.LINUX
    if head.startswith(b"MZ"):
        return Platform.WINDOWS
    # A Java class starts like a universal binary, and goes on with a version of 45 or more.
    if head[:4] in THIN or (head[:4] in UNIVERSAL and not 45 <= int.from_bytes(head[6:8]) < 256):
        return Platform.MACOS
    return None


def read_image(data: bytes) -> Image:
    """A shared library that is in memory."""
    platform = platform_of(data[:8])
    if not (image := READERS[platform](BytesSource(data)) if platform else None):
        raise DamagedError("it is not an ELF, PE or Mach-O shared library")
    return image
