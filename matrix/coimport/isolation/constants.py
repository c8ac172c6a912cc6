"""The part of a binary that holds its constants. Machine code and debug records are full of would-be type names."""

import struct
from collections.abc import Iterator

_ELF_ALLOCATED, _ELF_CODE = 2, 4
_ELF_KINDS = (1, 3)  # program data, and strings: a type that another library defines is only a symbol here
_PE_CODE, _PE_DISCARDED = 0x20000000, 0x02000000
_MACHO_64, _MACHO_SEGMENT, _MACHO_SYMBOLS = b"\xcf\xfa\xed\xfe", 0x19, 0x2


def constant_data(data: bytes) -> bytes:
    """All of `data`, unless it is a 64-bit little-endian binary with a table of sections."""
    readers = {b"\x7fELF\2\1": _elf, b"MZ": _pe, _MACHO_64: _macho}
    try:
        spans = [span for magic, reader in readers.items() if data.startswith(magic) for span in reader(data)]
    except struct.error:
        return data
    return b"\0".join(data[start : start + size] for start, size in spans) or data


def _elf(data: bytes) -> Iterator[tuple[int, int]]:
    table, entry_size, count = struct.unpack_from("<Q10xHH", data, 40)
    for index in range(count):
        kind, flags, start, size = struct.unpack_from("<4xIQ8xQQ", data, table + index * entry_size)
        if kind in _ELF_KINDS and flags & (_ELF_ALLOCATED | _ELF_CODE) == _ELF_ALLOCATED:
            yield start, size


def _pe(data: bytes) -> Iterator[tuple[int, int]]:
    (header,) = struct.unpack_from("<I", data, 60)
    count, optional_size = struct.unpack_from("<6xH12xH", data, header)
    for index in range(count):
        name, size, start, flags = struct.unpack_from("<8s8xII12xI", data, header + 24 + optional_size + index * 40)
        if not flags & (_PE_CODE | _PE_DISCARDED) and not name.startswith((b".pdata", b".xdata")):
            yield start, size


def _macho(data: bytes) -> Iterator[tuple[int, int]]:
    position = 32
    for _ in range(struct.unpack_from("<16xI", data)[0]):
        command, length = struct.unpack_from("<II", data, position)
        if command == _MACHO_SYMBOLS:
            yield struct.unpack_from("<16xII", data, position)
        for section in range(position + 72, position + length, 80) if command == _MACHO_SEGMENT else ():
            name, size, start = struct.unpack_from("<16s24xQI", data, section)
            if name.rstrip(b"\0") in (b"__const", b"__cstring", b"__data"):
                yield start, size
        position += max(length, 8)
