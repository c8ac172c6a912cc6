"""Renews a Mach-O file's ad hoc signature, which is only a hash of each page. Every arm64 binary has one."""

import hashlib
from collections.abc import Iterator

from coimport.scan.formats.image import Image
from coimport.scan.formats.source import BytesSource, DamagedError, at_most

_SIGNATURE, _CODE_DIRECTORY = 0xFADE0CC0, 0xFADE0C02
_AD_HOC = 2
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}


def signed_again(image: Image, old: bytes, new: bytes) -> bytes | None:
    """`new` is `old` with some bytes overwritten. None if the signature needs its owner's key."""
    if not image.signatures:
        return None
    source, signed = BytesSource(old), bytearray(new)
    for start, place in image.signatures:
        for directory in _directories(source, place):
            flags, hashes, pages, end, size, kind, shift = source.unpack(">12xII8xIIBBxB", directory, "the signature")
            if not flags & _AD_HOC:
                return None
            if kind not in _HASHES or not 12 <= shift <= 16 or size < 20 or pages != -(-end >> shift):
                raise DamagedError("its signature is of an unknown kind")
            source.require(start, end, "the signed part")
            source.require(directory + hashes, pages * size, "the signature")
            for page in range(pages):
                span = slice(start + (page << shift), start + min((page + 1) << shift, end))
                if old[span] != new[span]:
                    slot = slice(directory + hashes + page * size, directory + hashes + (page + 1) * size)
                    if old[slot] != hashlib.new(_HASHES[kind], old[span]).digest()[:size]:
                        raise DamagedError("its signature does not match its contents")
                    signed[slot] = hashlib.new(_HASHES[kind], new[span]).digest()[:size]
    return bytes(signed)


def _directories(source: BytesSource, place: int) -> Iterator[int]:
    magic, count = source.unpack(">I4xI", place, "the signature")
    if magic != _SIGNATURE:
        raise DamagedError("its signature is of an unknown kind")
    for (offset,) in source.table(">4xI", place + 12, at_most(count, 16, "parts of a signature"), "the signature"):
        if source.unpack(">I", place + offset, "the signature")[0] == _CODE_DIRECTORY:
            yield place + offset
