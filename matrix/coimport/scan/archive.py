"""Inflates a zip archive's members in bounded memory, checking each one's size and CRC."""

import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any
from zipfile import ZIP_STORED, ZipInfo

from coimport.scan.formats.source import CHUNK, BytesSource, DamagedError, Source

try:
    from isal import isal_zlib
except ImportError:  # it has no wheel for Windows on Arm
    _zlib: Any = zlib
else:
    _zlib = isal_zlib

WHOLE_BYTES = 8 << 20  # a member up to this size is held in one piece
KEPT_FIRST, KEPT_RECENT = 8, 12  # chunks of a bigger one
MAX_PASSES = 12
_INPUT_BYTES = 256 << 10


class ArchiveError(Exception):
    """The archive itself is damaged, whatever the member was meant to hold."""


def _stored_bytes(file: IO[bytes], member: ZipInfo, step: int) -> Iterator[bytes]:
    file.seek(member.header_offset)
    header = file.read(30)
    if len(header) < 30 or not header.startswith(b"PK\3\4"):
        raise ArchiveError("it is not where the archive's directory says")
    offset = member.header_offset + 30 + sum(struct.unpack_from("<HH", header, 26))
    for done in range(0, member.compress_size, step):
        file.seek(offset + done)
        yield file.read(min(step, member.compress_size - done))


def _inflated(pieces: Iterator[bytes], step: int) -> Iterator[bytes]:
    inflater = _zlib.decompressobj(-15)
    try:
        for piece in pieces:
            data = inflater.decompress(piece, step)
            while data:
                yield data
                data = b"" if inflater.eof else inflater.decompress(inflater.unconsumed_tail, step)
            if inflater.eof:
                return
    except _zlib.error as error:
        raise ArchiveError("its compressed data is damaged") from error


def member_pieces(file: IO[bytes], member: ZipInfo, step: int = CHUNK) -> Iterator[bytes]:
    pieces = _stored_bytes(file, member, step if step > CHUNK else _INPUT_BYTES)
    if member.compress_type != ZIP_STORED:
        pieces = _inflated(pieces, step)
    size = checksum = 0
    for piece in pieces:
        size += len(piece)
        if size > member.file_size:
            raise ArchiveError("it inflates to more than its stated size")
        checksum = _zlib.crc32(piece, checksum)
        yield piece
    if size != member.file_size:
        raise ArchiveError("it is cut short")
    if checksum != member.CRC:
        raise ArchiveError("its CRC is wrong")


def member_bytes(file: IO[bytes], member: ZipInfo) -> bytes:
    return b"".join(member_pieces(file, member, member.file_size + 64))


def open_member(file: IO[bytes], member: ZipInfo) -> Source:
    """Open a member. A small one is checked at once, and a big one by `StreamedSource.verify`."""
    if member.file_size <= WHOLE_BYTES:
        return BytesSource(member_bytes(file, member))
    return StreamedSource(file, member)


class StreamedSource(Source):
    """Keeps the first chunks and the latest, where linkers put the tables. Going back further inflates again."""

    def __init__(self, file: IO[bytes], member: ZipInfo) -> None:
        super().__init__(member.file_size)
        self._file, self._member = file, member
        self._kept: dict[int, bytes] = {}
        self._stream = self._whole_chunks()
        self._next, self._passes, self._verified = 0, 1, False

    def _whole_chunks(self) -> Iterator[bytes]:
        pending = b""
        for piece in member_pieces(self._file, self._member):
            pending += piece
            if len(pending) >= CHUNK:
                yield pending[:CHUNK]
                pending = pending[CHUNK:]
        self._verified = True
        yield pending

    def _chunk(self, index: int) -> bytes:
        if index not in self._kept and index < self._next:
            self._stream, self._next, self._passes = self._whole_chunks(), 0, self._passes + 1
            if self._passes > MAX_PASSES:
                raise DamagedError("its tables are too scattered to read")
        while index not in self._kept:
            self._kept.pop(self._next, None)
            self._kept[self._next] = next(self._stream)
            self._next += 1
            if len(self._kept) > KEPT_FIRST + KEPT_RECENT:
                del self._kept[next(kept for kept in self._kept if kept >= KEPT_FIRST)]
        return self._kept[index]

    def _fetch(self, offset: int, length: int) -> bytes:
        pieces = []
        for index in range(offset // CHUNK, (offset + length - 1) // CHUNK + 1):
            start = offset - index * CHUNK
            pieces.append(self._chunk(index)[max(start, 0) : start + length])
        return b"".join(pieces)

    def verify(self) -> None:
        if not self._verified:
            for _ in self._stream:
                pass
