"""Overwrites the compiler's name in a binary's pybind11 ids, which is what PYBIND11_COMPILER_TYPE does in a build."""

import hashlib
import re
import string
from collections.abc import Iterable

_INTERNALS, _MODULE_LOCAL = b"__pybind11_internals_", b"__pybind11_module_local_"
_COMPILER = re.compile(rb"[a-z_1]+?_v\d+_(\w{3}[^_]*)")
# A compiler that copies a string in pieces cuts it at multiples of 8. Only the fourth piece is ever changed.
_THIRD, _FOURTH = slice(16, 24), slice(24, 32)
_NEAR = 64
_LETTERS = (string.digits + string.ascii_uppercase + string.ascii_lowercase).encode()


class IdError(Exception):
    """The text completes "cannot give FILE its own pybind11 id: ..."."""


def new_id(old: str, tag: str) -> str:
    """Of the same length. The version and the C++ library stay in it, so ids that differed still do."""
    return _changed(old.encode(), tag).decode()


def with_new_ids(data: bytes, ids: Iterable[str], tag: str) -> bytes:
    internals = [each.encode() for each in ids]
    module_local = [each.replace(_INTERNALS, _MODULE_LOCAL) for each in internals]
    changes = {old: _changed(old, tag) for old in (*internals, *module_local)}
    for old, new in changes.items():
        data = data.replace(old, new)
    if not internals:
        return data
    patched = bytearray(data)
    split = _change_pieces(patched, {old: changes[old] for old in internals})
    for old in module_local:  # its fourth piece has the version in it, so it is no other string's
        if old[_FOURTH] in patched and old[_FOURTH] not in b"".join(changes.values()):
            patched = patched.replace(old[_FOURTH], changes[old][_FOURTH])
            split.append(old)
    # The last piece of a copy may reach back over the changed bytes.
    tails = (old[-size:] for old in split for size in (8, 16, 32) if old[-size:] != changes[old][-size:])
    if any(tail in patched for tail in tails):
        raise IdError("the compiler has split the id into pieces that overlap")
    return bytes(patched)


def _change_pieces(data: bytearray, changes: dict[bytes, bytes]) -> list[bytes]:
    """The ids that were also in instructions or vector constants. There the fourth piece lies near the third."""
    split = []
    for third in {old[_THIRD] for old in changes}:
        alike = {old: new for old, new in changes.items() if old[_THIRD] == third}
        for at in [found.start() for found in re.finditer(re.escape(third), data)]:
            if any(data.startswith(new[_FOURTH], at + 8) for new in alike.values()):
                continue
            start, end = max(at - _NEAR, 0), at + _NEAR
            places = [(old, place) for old in alike if (place := data.find(old[_FOURTH], start, end)) >= 0]
            if not places:
                raise IdError("the compiler has split the id into pieces, and not all of them can be found")
            old, place = min(places, key=lambda each: abs(each[1] - at))
            data[place : place + len(old[_FOURTH])] = alike[old][_FOURTH]
            split.append(old)
    return split


def _changed(old: bytes, tag: str) -> bytes:
    head = old[:-2][: _FOURTH.stop]
    if not (found := _COMPILER.match(head)) or found.start(1) < _FOURTH.start:
        raise IdError(f"{old.decode()} has no compiler name to replace")
    start, end = found.span(1)
    first, *rest = hashlib.sha256(tag.encode() + head).digest()[: end - start]
    word = bytes([_LETTERS[first % 36], *(_LETTERS[each % 62] for each in rest)])  # never a real compiler's name
    return old[:start] + word + old[end:]
