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
_FIRST_LETTERS = (string.digits + string.ascii_uppercase).encode()  # with which no real compiler's name begins
_LETTERS = _FIRST_LETTERS + string.ascii_lowercase.encode()


class IdError(Exception):
    """The text completes "cannot give FILE its own pybind11 id: ..."."""


def new_id(old: str, tag: str) -> str:
    """Make an id of the same length. The version and the C++ library stay in it, so ids that differed still do."""
    return _changed(old.encode(), tag).decode()


def with_new_ids(data: bytes, ids: Iterable[str], tag: str) -> bytes:
    """Change each of `ids`, and its twin for module_local types, wherever the binary holds it whole or in pieces."""
    internals, module_local = {}, {}
    for old in map(str.encode, ids):
        twin = old.replace(_INTERNALS, _MODULE_LOCAL)
        internals[old], module_local[twin] = _changed(old, tag), _changed(twin, tag)
    changes = internals | module_local
    patched = bytearray(data)
    for old, new in changes.items():
        patched = patched.replace(old, new)

    split = _change_pieces(patched, internals)
    for old, new in module_local.items():  # its fourth piece has the version in it, so it is no other string's
        if old[_FOURTH] in patched and old[_FOURTH] not in b"".join(changes.values()):
            patched = patched.replace(old[_FOURTH], new[_FOURTH])
            split.append(old)
    if any(_has_old_tail(patched, old, changes[old]) for old in split):
        raise IdError("the compiler has split the id into pieces that overlap")
    return bytes(patched)


def _change_pieces(data: bytearray, changes: dict[bytes, bytes]) -> list[bytes]:
    """Change the ids that are in instructions or vector constants, and list them."""
    split = []
    for third in {old[_THIRD] for old in changes}:
        alike = {old: new for old, new in changes.items() if old[_THIRD] == third}
        starts = [found.start() for found in re.finditer(re.escape(third), data)]
        for start in starts:
            if any(data.startswith(new[_FOURTH], start + len(third)) for new in alike.values()):
                continue  # a whole string, which is changed already
            place, old = _nearest_fourth_piece(data, start, alike)
            data[place : place + len(old[_FOURTH])] = alike[old][_FOURTH]
            split.append(old)
    return split


def _nearest_fourth_piece(data: bytearray, third: int, ids: Iterable[bytes]) -> tuple[int, bytes]:
    """Find the place of the piece that belongs with the one at `third`, and the id that it is from."""
    places: dict[int, bytes] = {}
    for old in ids:
        place = data.find(old[_FOURTH], max(third - _NEAR, 0), third + _NEAR)
        if place >= 0:
            places.setdefault(place, old)
    if not places:
        raise IdError("the compiler has split the id into pieces, and not all of them can be found")
    nearest = min(places, key=lambda place: abs(place - third))
    return nearest, places[nearest]


def _has_old_tail(data: bytearray, old: bytes, new: bytes) -> bool:
    """Say whether the last piece of a copy reaches back over the changed bytes."""
    return any(old[-size:] != new[-size:] and old[-size:] in data for size in (8, 16, 32))


def _changed(old: bytes, tag: str) -> bytes:
    head = old.removesuffix(b"__")[: _FOURTH.stop]
    found = _COMPILER.match(head)
    if not found or found.start(1) < _FOURTH.start:
        raise IdError(f"{old.decode()} has no compiler name to replace")
    start, end = found.span(1)
    first, *rest = hashlib.sha256(tag.encode() + head).digest()[: end - start]
    word = bytearray([_FIRST_LETTERS[first % len(_FIRST_LETTERS)]])
    word.extend(_LETTERS[number % len(_LETTERS)] for number in rest)
    return old[:start] + word + old[end:]
