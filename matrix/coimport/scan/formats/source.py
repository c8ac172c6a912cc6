"""Checked random access to a binary's bytes, wherever they are."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import IO, Any

CHUNK = 1 << 20
MAX_TABLE_BYTES = 256 << 20
MAX_READ_BYTES = 1 << 30
MAX_SYMBOLS = 2_000_000
MAX_LIBRARIES = 4096
MAX_NAME_BYTES = 1 << 16


class DamagedError(Exception):
    """The bytes break their format or a limit. The text completes "cannot read FILE: ..."."""


def at_most(count: int, limit: int, what: str) -> int:
    if count > limit:
        raise DamagedError(f"it claims {count:,} {what}, and the limit is {limit:,}")
    return count


class Source(ABC):
    def __init__(self, size: int) -> None:
        self.size = size
        self._bytes_read = 0
        self._name_bytes = 0
        # Tables can point at the same bytes again and again, so a small file gets a small budget.
        self._read_limit = min(MAX_READ_BYTES, (32 << 20) + 16 * size)
        self._name_limit = min(MAX_TABLE_BYTES, 4 * size)

    @abstractmethod
    def _fetch(self, offset: int, length: int) -> bytes: ...

    def chunks(self) -> Iterator[bytes]:
        for offset in range(0, self.size, CHUNK):
            yield self._fetch(offset, min(CHUNK, self.size - offset))

    def require(self, offset: int, length: int, what: str) -> None:
        if offset < 0 or length < 0 or offset + length > self.size:
            raise DamagedError(f"it is cut short or damaged: {what} lies outside its {self.size:,} bytes")

    def read(self, offset: int, length: int, what: str) -> bytes:
        self.require(offset, length, what)
        at_most(length, MAX_TABLE_BYTES, f"bytes for {what}")
        # Tiny reads are charged as a page, so that the same budget bounds their number.
        self._bytes_read = at_most(self._bytes_read + max(length, 4096), self._read_limit, "bytes of tables")
        data = self._fetch(offset, length)
        if len(data) != length:
            raise DamagedError("it became shorter while it was read")
        return data

    def unpack(self, layout: str, offset: int, what: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout), what))

    def table(self, layout: str, offset: int, count: int, what: str) -> Iterator[tuple[Any, ...]]:
        return struct.iter_unpack(layout, self.read(offset, count * struct.calcsize(layout), what))

    def names(self, strings: bytes, offsets: Sequence[int]) -> list[bytes]:
        """The C strings at `offsets`. They may overlap, so their total is bounded as well."""
        found: list[bytes] = []
        for first in range(0, len(offsets), 512):
            starts = offsets[first : first + 512]
            ends = [strings.find(0, start, start + MAX_NAME_BYTES) for start in starts]
            if -1 in ends:
                raise DamagedError("a name lies outside its string table, or has no end")
            self._name_bytes = at_most(self._name_bytes + sum(ends) - sum(starts), self._name_limit, "bytes of names")
            found += [strings[start:end] for start, end in zip(starts, ends, strict=True)]
        return found

    def names_at(self, base: int, end: int, offsets: Sequence[int]) -> list[bytes]:
        """The same for a table from `base` to `end`, of which only the part in use is read."""
        if not offsets:
            return []
        low = min(offsets)
        length = min(end - base, max(offsets) + MAX_NAME_BYTES) - low
        return self.names(self.read(base + low, length, "a table of names"), [offset - low for offset in offsets])


class BytesSource(Source):
    def __init__(self, data: bytes) -> None:
        super().__init__(len(data))
        self._data = data

    def _fetch(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]

    def chunks(self) -> Iterator[bytes]:
        yield self._data


class FileSource(Source):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file.seek(0, 2))
        self._file = file

    def _fetch(self, offset: int, length: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(length)
