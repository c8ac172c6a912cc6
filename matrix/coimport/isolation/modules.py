"""What isolation leaves in a wheel's binaries: tags, and the names of C++ types."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.model.binaries import Binary, Inventory
from coimport.scan.formats.detect import read_image
from coimport.scan.type_names import type_names
from coimport.support.symbols import demangle
from coimport_buildcfg.tags import MARK

_MARK = re.compile(MARK.pattern.encode())
# `bind_vector` and `bind_map` make classes of these, and little else asks for their type data.
_CONTAINER = re.compile(rb"N?St(?:3__1|7__cxx11)?(?:6vector|3map|13unordered_map|5deque|4list|3set|5array)I\w+(?=\0)")
_LIBRARY_TYPE = re.compile(r"N(8pybind11|8nanobind|\d+__|12_GLOBAL__N)|.*@(pybind11|nanobind|std|\?A0x\w+)@@$|.*lambda")
_MSVC_CONTAINER = re.compile(r"\.\?AV\?\$(vector|map|unordered_map|deque|list|set|array)@")
_WORD = re.compile(rb"(?<![!-~])[!-~]{2,}+(?=\0)")
_NAME_START = re.compile(r"N|St|\.\?A|[1-9]")
_RUNTIME_TYPES = {".?AVtype_info@@", "7_object", ".?AU_object@@"}


@dataclass(frozen=True)
class BinaryContents:
    binary: Binary
    marks: frozenset[str]  # of coimport's tags
    types: frozenset[str]  # mangled, and without those of the C++ library and the binding library

    @property
    def has_bindings(self) -> bool:
        return bool(self.binary.pybind11_ids or self.binary.uses_nanobind or self.marks)


@dataclass(frozen=True)
class Module:
    """An extension module, then the libraries from the same wheel that it loads."""

    name: str
    parts: tuple[BinaryContents, ...]

    @property
    def binary(self) -> Binary:
        return self.parts[0].binary

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(each for part in self.parts for each in part.binary.pybind11_ids)

    @property
    def marks(self) -> frozenset[str]:
        return frozenset(mark for part in self.parts for mark in part.marks)

    @property
    def types(self) -> frozenset[str]:
        return frozenset(name for part in self.parts if part.has_bindings for name in part.types)

    @property
    def registry(self) -> object:
        """Equal for modules that see each other's types."""
        return self.ids, self.marks


def binding_modules(wheel: Path, inventory: Inventory) -> list[Module]:
    """The modules that use pybind11 or nanobind, or hold a tag, by name."""
    with zipfile.ZipFile(wheel) as archive:
        members = {installed_path(name): name for name in archive.namelist()}
        binaries = (each for each in inventory.binaries if each.path in members)
        contents = {each.path: _constants(archive.read(members[each.path])) for each in binaries}
    has_bindings = any(binary.pybind11_ids or binary.uses_nanobind for binary in inventory.binaries)
    if not has_bindings and not any(map(_MARK.search, contents.values())):
        return []
    known = {name for data in contents.values() for name in _own_types(data)}
    scanned = [_contents(each, contents[each.path], known) for each in inventory.binaries if each.path in contents]
    modules = (
        Module(each.binary.module, tuple(_loaded(each, scanned, set()))) for each in scanned if each.binary.module
    )
    return sorted(
        (each for each in modules if any(part.has_bindings for part in each.parts)), key=lambda module: module.name
    )


def installed_path(member: str) -> str:
    return re.sub(r"^[^/]+\.data/(plat|pure)lib/", "", member)


def _constants(data: bytes) -> bytes:
    """All of a binary that has no table of sections."""
    return b"\0".join(data[start : start + size] for start, size in read_image(data).constants) or data


def _own_types(data: bytes) -> frozenset[str]:
    names = {name for name in type_names(data) if _MSVC_CONTAINER.match(name) or not _LIBRARY_TYPE.match(name)}
    # Three stray bytes look like `struct A`, but seldom have a zero on both sides.
    names = {name for name in names if len(name) > 3 or f"\0{name}\0".encode() in data}
    return frozenset((names | {name.decode() for name in _containers(data)}) - _RUNTIME_TYPES)


def _containers(data: bytes) -> Iterator[bytes]:
    for found in _CONTAINER.finditer(data):
        before = data[max(found.start() - 4, 0) : found.start()]
        if before == b"_ZTS" or not before[-1:].isalnum():  # not the tail of a function's name
            yield found[0]


def _contents(binary: Binary, data: bytes, known: set[str]) -> BinaryContents:
    """A name can follow other constants with no gap. It is still found if some binary in the wheel shows it plainly."""
    words = {word.decode() for word in _WORD.findall(data) if not word.startswith((b"_ZN", b"__ZN"))}
    tails = {word[start.start() :] for word in words for start in _NAME_START.finditer(word)}
    return BinaryContents(binary, frozenset(mark.decode() for mark in _MARK.findall(data)), frozenset(tails & known))


def _loaded(first: BinaryContents, scanned: Sequence[BinaryContents], seen: set[str]) -> Iterator[BinaryContents]:
    seen.add(first.binary.path)
    yield first
    needed = {name.rpartition("/")[2].lower() for name in first.binary.needed}
    for other in scanned:
        names = {other.binary.name.lower(), (other.binary.library_name or "").rpartition("/")[2].lower()}
        if names & needed and not other.binary.module and other.binary.path not in seen:
            yield from _loaded(other, scanned, seen)


def mangled_forms(name: str) -> tuple[str, ...]:
    """How a C++ class's name begins in run-time type data, under each ABI. Template arguments are left out."""
    words = name.partition("<")[0].split("::")
    itanium = "".join(f"{len(word)}{word}" for word in words)
    itanium_forms = (f"N{itanium}E", f"N{itanium}I") if len(words) > 1 else (itanium,)
    microsoft_forms = (f"{'@'.join(reversed(words))}@@", f"?${words[-1]}@")
    return *itanium_forms, *(f".?A{kind}{form}" for kind in ("U", "V", "W4") for form in microsoft_forms)


def readable_type(mangled: str) -> str:
    symbol = f"??_R0{mangled[1:]}@8" if mangled.startswith(".") else f"_ZTS{mangled}"
    text = demangle(symbol)
    wrapping = r"^(typeinfo name for|class|struct|enum) | `RTTI Type Descriptor'$"
    return mangled if text == symbol else re.sub(wrapping, "", text)
