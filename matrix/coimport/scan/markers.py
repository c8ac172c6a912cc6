"""The strings by which binding libraries find each other's state."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_LONGEST = 512
_PYBIND11 = (b"__pybind11_internals_v", re.compile(rb"__pybind11_internals_v\d{1,3}[ -~]{0,400}?__"))
_SWIG = (b"swig_runtime_data", re.compile(rb"swig_runtime_data\d{1,3}\.type_pointer_capsule\w{0,400}(?=\0)"))
_NANOBIND = (b"__nb_internals_", re.compile(rb"__nb_internals_"))
# In split mode the internals are in another wheel, and the module has only the error for when that is missing.
_SPLIT_NANOBIND = (b"because the nanobind backend module '", re.compile(rb"because the nanobind backend module '"))
MAX_MARKERS = 64


class Markers(NamedTuple):
    pybind11_ids: tuple[str, ...] = ()
    swig_tables: tuple[str, ...] = ()
    uses_nanobind: bool = False


def find_markers(chunks: Iterable[bytes]) -> Markers:
    found: dict[tuple[bytes, re.Pattern[bytes]], set[str]] = {}
    for kind in (_PYBIND11, _SWIG, _NANOBIND, _SPLIT_NANOBIND):
        found[kind] = set()
    tail = b""
    for chunk in chunks:
        seam = tail + chunk[:_LONGEST]  # a marker may lie across two chunks
        for (start, pattern), names in found.items():
            if len(names) < MAX_MARKERS:
                names.update(_matches(seam, start, pattern), _matches(chunk, start, pattern))
        tail = (tail + chunk[-_LONGEST:])[-_LONGEST:]
    uses_nanobind = bool(found[_NANOBIND] or found[_SPLIT_NANOBIND])
    return Markers(tuple(sorted(found[_PYBIND11])), tuple(sorted(found[_SWIG])), uses_nanobind)


def _matches(data: bytes, start: bytes, pattern: re.Pattern[bytes]) -> Iterator[str]:
    # `find` is several times quicker than a regular expression's own search.
    at = -1
    for _ in range(1024):
        if (at := data.find(start, at + 1)) < 0:
            return
        if match := pattern.match(data, at):
            yield match[0].decode()
