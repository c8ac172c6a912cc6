"""What isolation leaves in a wheel's binaries: tags, and the names of C++ types."""

import functools
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coimport.model.binaries import Binary, Inventory
from coimport.scan.formats.detect import read_image
from coimport.scan.symbols import imports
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
_TYPE_DATA_SYMBOL = re.compile(r"_?_ZTI(\w+)")
_RUNTIME_TYPES = {".?AVtype_info@@", "7_object", ".?AU_object@@"}


@dataclass(frozen=True)
class BinaryContents:
    binary: Binary
    marks: frozenset[str]  # of coimport's tags
    types: frozenset[str]  # mangled, and without those of the C++ library and the binding library
    words: frozenset[str]  # each constant string with no space, and each tail of one that could be a type's name

    @property
    def has_bindings(self) -> bool:
        return bool(self.binary.pybind11_ids or self.binary.uses_nanobind or self.marks)


@dataclass(frozen=True)
class Module:
    name: str
    parts: tuple[BinaryContents, ...]  # the extension module, then the libraries from the same wheel that it links
    unlinked: tuple[BinaryContents, ...] = ()  # the wheel's libraries that no module links, and that any may open

    @property
    def binary(self) -> Binary:
        return self.parts[0].binary

    @functools.cached_property
    def ids(self) -> frozenset[str]:
        return frozenset().union(*(part.binary.pybind11_ids for part in self.parts))

    @functools.cached_property
    def marks(self) -> frozenset[str]:
        return frozenset().union(*(part.marks for part in self.parts))

    @functools.cached_property
    def types(self) -> frozenset[str]:
        return frozenset().union(*(part.types for part in self.parts if part.has_bindings))

    @property
    def registry(self) -> object:
        """Equal for modules that see each other's types."""
        return self.ids, self.marks

    def may_load(self, path: str) -> bool:
        return any(part.binary.path == path for part in (*self.parts, *self.unlinked))

    def binding_code_mentions(self, word: str) -> bool:
        return any(word in part.words for part in self.parts if part.has_bindings)

    def any_code_mentions(self, word: str) -> bool:
        return any(word in part.words for part in (*self.parts, *self.unlinked))


def binding_modules(wheel: Path, inventory: Inventory) -> list[Module]:
    """Find the modules that use pybind11 or nanobind, or hold a tag. They are sorted by name."""
    constants = _read_constants(wheel, inventory)
    has_bindings = any(binary.pybind11_ids or binary.uses_nanobind for binary in inventory.binaries)
    if not has_bindings and not any(map(_MARK.search, constants.values())):
        return []
    known: set[str] = set()
    for data in constants.values():
        known |= _own_types(data)
    scanned = [_contents(binary, data, known) for binary, data in constants.items()]

    modules = []
    linked: set[str] = set()
    for contents in scanned:
        if contents.binary.module:
            parts = tuple(_linked(contents, scanned, set()))
            linked.update(part.binary.path for part in parts)
            if any(part.has_bindings for part in parts):
                modules.append(Module(contents.binary.module, parts))
    unlinked = tuple(contents for contents in scanned if contents.binary.path not in linked)
    return sorted((replace(module, unlinked=unlinked) for module in modules), key=lambda module: module.name)


def installed_path(member: str) -> str:
    return re.sub(r"^[^/]+\.data/(plat|pure)lib/", "", member)


def _read_constants(wheel: Path, inventory: Inventory) -> dict[Binary, bytes]:
    """Read each binary's constants, and the names of the types whose data it takes from another library."""
    constants = {}
    with zipfile.ZipFile(wheel) as archive:
        members = {installed_path(name): name for name in archive.namelist()}
        for binary in inventory.binaries:
            if binary.path not in members:
                continue
            data = archive.read(members[binary.path])
            # A binary with no table of sections is read whole.
            pieces = [data[start : start + size] for start, size in read_image(data).constants] or [data]
            for symbol in imports(binary):
                if found := _TYPE_DATA_SYMBOL.match(symbol):
                    pieces.append(found[1].encode())
            constants[binary] = b"\0".join([*pieces, b""])
    return constants


def _own_types(data: bytes) -> set[str]:
    names = set()
    for name in type_names(data):
        if _LIBRARY_TYPE.match(name) and not _MSVC_CONTAINER.match(name):
            continue
        # Three stray bytes look like `struct A`, but seldom have a zero on both sides.
        if len(name) > 3 or f"\0{name}\0".encode() in data:
            names.add(name)
    for found in _CONTAINER.finditer(data):
        before = data[max(found.start() - 4, 0) : found.start()]
        if before == b"_ZTS" or not before[-1:].isalnum():  # not the tail of a function's name
            names.add(found[0].decode())
    return names - _RUNTIME_TYPES


def _contents(binary: Binary, data: bytes, known: set[str]) -> BinaryContents:
    """A name can follow other constants with no gap. It is still found if some binary in the wheel shows it plainly."""
    words = set()
    for found in _WORD.findall(data):
        if found.startswith((b"_ZN", b"__ZN")):
            continue
        word = found.decode()
        words.add(word)
        words.update(word[start.start() :] for start in _NAME_START.finditer(word))
    marks = frozenset(mark.decode() for mark in _MARK.findall(data))
    return BinaryContents(binary, marks, frozenset(words & known), frozenset(words))


def _linked(first: BinaryContents, scanned: Sequence[BinaryContents], seen: set[str]) -> Iterator[BinaryContents]:
    seen.add(first.binary.path)
    yield first
    needed = {name.rpartition("/")[2].lower() for name in first.binary.needed}
    for other in scanned:
        names = {other.binary.name.lower(), (other.binary.library_name or "").rpartition("/")[2].lower()}
        if names & needed and not other.binary.module and other.binary.path not in seen:
            yield from _linked(other, scanned, seen)


def mangled_forms(name: str) -> tuple[str, ...]:
    """List how a C++ class's name begins in run-time type data, under each ABI. Template arguments are left out."""
    words = name.partition("<")[0].split("::")
    itanium = "".join(f"{len(word)}{word}" for word in words)
    forms = [f"N{itanium}E", f"N{itanium}I"] if len(words) > 1 else [itanium]
    for kind in ("U", "V", "W4"):  # struct, class and enum, with MSVC
        forms += [f".?A{kind}{'@'.join(reversed(words))}@@", f".?A{kind}?${words[-1]}@"]
    return tuple(forms)


def readable_type(mangled: str) -> str:
    symbol = f"??_R0{mangled[1:]}@8" if mangled.startswith(".") else f"_ZTS{mangled}"
    text = demangle(symbol)
    wrapping = r"^(typeinfo name for|class|struct|enum) | `RTTI Type Descriptor'$"
    return mangled if text == symbol else re.sub(wrapping, "", text)
