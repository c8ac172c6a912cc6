"""Mach-O libraries and bundles, thin or universal."""

import struct
from collections import defaultdict
from collections.abc import Iterator

from coimport.model.binaries import Symbols
from coimport.model.targets import Platform
from coimport.scan.formats.image import Image, lines, text
from coimport.scan.formats.source import MAX_LIBRARIES, MAX_SYMBOLS, DamagedError, Source, at_most

THIN = {  # magic -> byte order, and whether it is 64-bit
    b"\xcf\xfa\xed\xfe": ("<", True),
    b"\xce\xfa\xed\xfe": ("<", False),
    b"\xfe\xed\xfa\xcf": (">", True),
    b"\xfe\xed\xfa\xce": (">", False),
}
UNIVERSAL = {b"\xca\xfe\xba\xbe": ">8xII4x", b"\xca\xfe\xba\xbf": ">8xQQ8x"}
MAX_SLICES = 16
MH_DYLIB, MH_BUNDLE, MH_TWOLEVEL = 6, 8, 0x80
LC_SEGMENT, LC_SYMTAB, LC_DYSYMTAB, LC_ID_DYLIB, LC_SEGMENT_64 = 0x1, 0x2, 0xB, 0xD, 0x19
LC_LOAD_DYLIB, LC_CODE_SIGNATURE, LC_LAZY_LOAD_DYLIB = 0xC, 0x1D, 0x20
LC_LOAD_WEAK_DYLIB, LC_REEXPORT_DYLIB, LC_LOAD_UPWARD_DYLIB = 0x80000018, 0x8000001F, 0x80000023
LC_RPATH = 0x8000001C
LOADS = (LC_LOAD_DYLIB, LC_LAZY_LOAD_DYLIB, LC_LOAD_WEAK_DYLIB, LC_REEXPORT_DYLIB, LC_LOAD_UPWARD_DYLIB)
N_EXT, N_TYPE, N_PEXT, N_STAB = 0x01, 0x0E, 0x10, 0xE0
N_WEAK_REF, N_WEAK_DEF = 0x40, 0x80
ARCHS = {7: "i386", 0x1000007: "x86_64", 0x100000C: "arm64", 18: "ppc", 0x1000012: "ppc64"}


def read_macho(source: Source) -> Image | None:
    """Read a library, or give None for a program, an object file or an archive. C names lose their underscore."""
    layout = UNIVERSAL.get(source.read(0, 4, "the Mach-O header"))
    if layout is None:
        return _read_slice(source, 0, source.size)
    count = at_most(source.unpack(">I", 4, "the universal header")[0], MAX_SLICES, "architectures")
    if not count:
        raise DamagedError("it holds no architecture")
    slices = [_read_slice(source, *place) for place in list(source.table(layout, 8, count, "the universal header"))]
    images = [image for image in slices if image]
    return _merged(images) if images else None


def _merged(images: list[Image]) -> Image:
    """Keep what any slice exports and what every slice imports, so that a lacking symbol is certainly lacking."""
    every = [image.symbols for image in images]
    imports = {}
    for library, names in every[0].imports.items():
        shared = set(names.split("\n"))
        for other in every[1:]:
            shared &= set(other.imports.get(library, "").split("\n"))
        imports[library] = "\n".join(sorted(shared))
    symbols = Symbols(
        exports=_union([symbols.exports for symbols in every]),
        weak=_union([symbols.weak for symbols in every]),
        imports=imports,
        reexports=any(symbols.reexports for symbols in every),
    )
    archs = tuple(image.archs[0] for image in images)
    needed = tuple(dict.fromkeys(name for image in images for name in image.needed))
    return images[0]._replace(
        archs=archs,
        needed=needed,
        symbols=symbols,
        is_signed=any(image.is_signed for image in images),
        signatures=tuple(place for image in images for place in image.signatures),
        constants=tuple(span for image in images for span in image.constants),
    )


def _union(lists: list[str]) -> str:
    return "\n".join(dict.fromkeys(name for names in lists for name in names.split("\n") if name))


def _read_slice(source: Source, start: int, size: int) -> Image | None:
    source.require(start, size, "an architecture")
    magic = source.read(start, 4, "the Mach-O header")
    if magic == b"!<ar":
        return None
    if magic not in THIN:
        raise DamagedError("one of its architectures has no Mach-O header")
    try:
        return _Slice(source, start, *THIN[magic]).read()
    except struct.error as error:
        raise DamagedError("a load command is cut short") from error


class _Slice:
    def __init__(self, source: Source, start: int, order: str, wide: bool) -> None:
        self.source, self.start, self.order, self.wide = source, start, order, wide
        header = source.unpack(order + "4xI4xIIII", start, "the Mach-O header")
        self.cpu, self.kind, self.command_count, self.commands_size, self.flags = header

    def _commands(self) -> Iterator[tuple[int, bytes]]:
        data = self.source.read(self.start + (32 if self.wide else 28), self.commands_size, "the load commands")
        offset = 0
        for _ in range(at_most(self.command_count, 2 * MAX_LIBRARIES, "load commands")):
            kind, size = struct.unpack_from(self.order + "II", data, offset)
            if size < 8 or offset + size > len(data):
                raise DamagedError("a load command has an impossible size")
            yield kind, data[offset : offset + size]
            offset += size

    def _library(self, command: bytes) -> str:
        return text(self.source.names(command, struct.unpack_from(self.order + "8xI", command))[0])

    def read(self) -> Image | None:
        if self.kind not in (MH_DYLIB, MH_BUNDLE):
            return None
        commands = list(self._commands())
        for kind, command in commands:
            if kind in (LC_SEGMENT, LC_SEGMENT_64):
                offset, size = struct.unpack_from(self.order + ("32xII" if kind == LC_SEGMENT else "40xQQ"), command)
                self.source.require(self.start + offset, size, "a segment")
        by_kind = dict(commands)
        needed = tuple(self._library(command) for kind, command in commands if kind in LOADS)
        signatures = (
            struct.unpack_from(self.order + "8xI", by_kind[LC_CODE_SIGNATURE]) if LC_CODE_SIGNATURE in by_kind else ()
        )
        constants = []
        for kind, command in commands:
            for offset, size in self._constants(kind, command):
                constants.append((self.start + offset, size))
        optional = (LC_LAZY_LOAD_DYLIB, LC_LOAD_WEAK_DYLIB)
        return Image(
            Platform.MACOS,
            (ARCHS.get(self.cpu, f"machine-{self.cpu}"),),
            self._library(by_kind[LC_ID_DYLIB]) if LC_ID_DYLIB in by_kind else None,
            needed,
            self._symbols(by_kind, needed),
            delay_loaded=tuple(self._library(command) for kind, command in commands if kind in optional),
            search_paths=tuple(self._library(command) for kind, command in commands if kind == LC_RPATH),
            is_signed=bool(signatures),
            signatures=tuple((self.start, self.start + offset) for offset in signatures),
            constants=tuple(constants),
        )

    def _constants(self, kind: int, command: bytes) -> Iterator[tuple[int, int]]:
        if kind == LC_SYMTAB:
            yield struct.unpack_from(self.order + "16xII", command)
        if kind != LC_SEGMENT_64:
            return
        for section in range(72, len(command) - 79, 80):
            name, size, offset = struct.unpack_from(self.order + "16s24xQI", command, section)
            if name.rstrip(b"\0") in (b"__const", b"__cstring", b"__data"):
                yield offset, size

    def _symbols(self, commands: dict[int, bytes], needed: tuple[str, ...]) -> Symbols:
        if LC_SYMTAB not in commands:
            raise DamagedError("it has no symbol table")
        table_at, count, strings_at, strings_size = struct.unpack_from(self.order + "8x4I", commands[LC_SYMTAB])
        layout = self.order + ("IBxH8x" if self.wide else "IBxH4x")
        self.source.require(self.start + strings_at, strings_size, "the string table")
        first = 0
        if LC_DYSYMTAB in commands:  # skip the local symbols, which are most of an unstripped file
            local_start, local_count = struct.unpack_from(self.order + "8xII", commands[LC_DYSYMTAB])
            first = 0 if local_start else local_count
        table_at += self.start + first * struct.calcsize(layout)
        table = self.source.table(layout, table_at, at_most(count - first, MAX_SYMBOLS, "symbols"), "the symbol table")
        external = [entry for entry in table if entry[1] & (N_STAB | N_PEXT | N_EXT) == N_EXT]
        strings_at += self.start
        names = self.source.names_at(strings_at, strings_at + strings_size, [entry[0] for entry in external])
        exports, weak, imports = [], [], defaultdict(list)
        for (_, kind, description), spelt in zip(external, names, strict=True):
            name = spelt.removeprefix(b"_")
            if kind & N_TYPE:
                exports.append(name)
                if description & N_WEAK_DEF:
                    weak.append(name)
            elif not description & N_WEAK_REF:
                ordinal = description >> 8 if self.flags & MH_TWOLEVEL else 0
                imports[needed[ordinal - 1] if 0 < ordinal <= min(len(needed), 0xFD) else ""].append(name)
        return Symbols(
            lines(exports),
            lines(weak),
            imports={library: lines(names) for library, names in imports.items()},
            reexports=LC_REEXPORT_DYLIB in commands,
        )
