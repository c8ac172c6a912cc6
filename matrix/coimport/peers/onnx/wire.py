"""The protocol buffer wire format."""

from collections.abc import Iterator

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


class WireError(ValueError):
    """The bytes are not a protocol buffer message."""


def field(number: int, *values: int | str | bytes) -> bytes:
    """One record for each value, as a repeated field takes."""
    records = b""
    for value in values:
        if isinstance(value, int):
            records += _varint(number << 3 | _VARINT) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            records += _varint(number << 3 | _DELIMITED) + _varint(len(data)) + data
    return records


def _varint(value: int) -> bytes:
    value, encoded = value % 2**64, bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def messages(data: memoryview, number: int) -> list[memoryview]:
    """Every nested message or string in field `number`, without copying."""
    return [value for found, value in _records(data) if found == number and not isinstance(value, int)]


def message(data: memoryview | None, *path: int) -> memoryview | None:
    """Follows singular fields inwards."""
    for number in path:
        found = [] if data is None else messages(data, number)
        data = found[-1] if found else None
    return data


def integer(data: memoryview, number: int) -> int | None:
    found = [value for each, value in _records(data) if each == number and isinstance(value, int)]
    return (found[-1] + 2**63) % 2**64 - 2**63 if found else None


def _records(data: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    position = 0
    while position < len(data):
        key, position = _read_varint(data, position)
        number, kind = key >> 3, key & 7
        if number == 0 or kind not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
            raise WireError("it is not a protocol buffer")
        if kind == _VARINT:
            value, position = _read_varint(data, position)
            yield number, value
            continue
        size, start = _read_varint(data, position) if kind == _DELIMITED else (8 if kind == _FIXED64 else 4, position)
        position = start + size
        if position > len(data):
            raise WireError("it is cut short")
        if kind == _DELIMITED:
            yield number, data[start:position]


def _read_varint(data: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise WireError("it is cut short")
