"""Renews a Mach-O file's ad hoc signature, which is only a hash of each page. Every arm64 binary has one."""

import hashlib
from collections.abc import Iterator

from coimport.scan.formats.image import Image
from coimport.scan.formats.source import BytesSource, DamagedError, at_most

_SIGNATURE, _CODE_DIRECTORY = 0xFADE0CC0, 0xFADE0C02
_AD_HOC = 2
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}


def signed_again(image: Image, old: bytes, new: bytes) -> bytes | None:
    """Sign `new`, which is `old` with some bytes overwritten. None if the signature needs its owner's key."""
    if not image.signatures:
        return None
    source, signed = BytesSource(old), bytearray(new)
    for start, place in image.signatures:
        for directory in _directories(source, place):
            (flags,) = source.unpack(">12xI", directory, "the signature")
            if not flags & _AD_HOC:
                return None
            for algorithm, page, slot in _hashed_pages(source, start, directory):
                if old[page] == new[page]:
                    continue
                size = slot.stop - slot.start
                if old[slot] != hashlib.new(algorithm, old[page]).digest()[:size]:
                    raise DamagedError("its signature does not match its contents")
                signed[slot] = hashlib.new(algorithm, new[page]).digest()[:size]
    return bytes(signed)


def _hashed_pages(source: BytesSource, start: int, directory: int) -> Iterator[tuple[str, slice, slice]]:
    """Read a code directory: for each page of the image at `start`, the algorithm, the page, and where its hash is."""
    hashes, pages, signed_size, hash_size, kind, shift = source.unpack(">16xI8xIIBBxB", directory, "the signature")
    if kind not in _HASHES or not 12 <= shift <= 16 or hash_size < 20:
        raise DamagedError("its signature is of an unknown kind")
    page_size = 1 << shift
    offsets = range(0, signed_size, page_size)
    if pages != len(offsets):
        raise DamagedError("its signature is of an unknown kind")
    source.require(start, signed_size, "the signed part")
    source.require(directory + hashes, pages * hash_size, "the signature")
    for number, offset in enumerate(offsets):
        page = slice(start + offset, start + min(offset + page_size, signed_size))
        slot = directory + hashes + number * hash_size
        yield _HASHES[kind], page, slice(slot, slot + hash_size)


def _directories(source: BytesSource, place: int) -> Iterator[int]:
    magic, count = source.unpack(">I4xI", place, "the signature")
    if magic != _SIGNATURE:
        raise DamagedError("its signature is of an unknown kind")
    for (offset,) in source.table(">4xI", place + 12, at_most(count, 16, "parts of a signature"), "the signature"):
        if source.unpack(">I", place + offset, "the signature")[0] == _CODE_DIRECTORY:
            yield place + offset
