"""Windows DLLs: imports, delayed imports, exports and versions."""

import struct
from collections import defaultdict
from collections.abc import Iterator

from coimport.model.binaries import Symbols
from coimport.model.targets import Platform
from coimport.scan.formats.image import Image, lines, text
from coimport.scan.formats.source import MAX_LIBRARIES, MAX_SYMBOLS, DamagedError, Source, at_most

PE32, PE32_PLUS = 0x10B, 0x20B
IMAGE_FILE_DLL = 0x2000
SCN_DISCARDABLE, SCN_EXECUTE = 0x02000000, 0x20000000
EXPORTS, IMPORTS, RESOURCES, CERTIFICATES, DELAY_IMPORTS = 0, 1, 2, 4, 13
RT_VERSION = 16
FIXED_FILE_INFO = b"\xbd\x04\xef\xfe"
ARCHS = {0x14C: "x86", 0x8664: "x86_64", 0xAA64: "arm64", 0x1C4: "arm"}


def read_pe(source: Source) -> Image | None:
    """Read a DLL, or give None for a program. An export or import without a name is spelt `#ORDINAL`."""
    (start,) = source.unpack("<I", 0x3C, "the DOS header")
    signature, machine, sections, symbols_at, symbols, optional_size, flags = source.unpack(
        "<4sHH4xIIHH", start, "the PE header"
    )
    if signature != b"PE\0\0":
        raise DamagedError("it has no PE header")
    if not flags & IMAGE_FILE_DLL:
        return None
    file = _Pe(source, start + 24, optional_size, sections)
    imports, delayed, exports = file.imports(), file.delay_imports(), file.exports()
    file_version = file.file_version()
    if symbols_at and symbols:  # MinGW leaves these at the end of the file
        strings_at = symbols_at + 18 * symbols
        source.require(strings_at, source.unpack("<I", strings_at, "the COFF symbols")[0], "the COFF string table")
    return Image(
        Platform.WINDOWS,
        (ARCHS.get(machine, f"machine-{machine}"),),
        None,  # the loader goes by the file's name, not by the one in the export table
        tuple(imports | delayed),
        Symbols(
            exports, imports={name: lines(imports.get(name, []) + delayed.get(name, [])) for name in imports | delayed}
        ),
        delay_loaded=tuple(name for name in delayed if name not in imports),
        linker=file.linker,
        file_version=file_version,
        is_signed=file.is_signed,
        constants=file.constants,
    )


class _Pe:
    def __init__(self, source: Source, start: int, optional_size: int, section_count: int) -> None:
        self.source = source
        magic, major, minor = source.unpack("<HBB", start, "the optional header")
        if magic not in (PE32, PE32_PLUS):
            raise DamagedError("its optional header is of no known kind")
        self.linker = (major, minor)
        self.word = "<Q" if magic == PE32_PLUS else "<I"
        self.import_count = 0
        directories_at = start + (112 if magic == PE32_PLUS else 96)
        (count,) = source.unpack("<I", directories_at - 4, "the optional header")
        directories = list(source.table("<II", directories_at, at_most(count, 16, "directories"), "a directory"))
        self.directory = defaultdict(int, enumerate(address for address, _ in directories))
        count = at_most(section_count, 1024, "sections")
        table = list(source.table("<8s4xIII12xI", start + optional_size, count, "the section table"))
        self.sections = [(address, size, offset) for _, address, size, offset, _ in table]
        self.constants = tuple(
            (offset, size)
            for name, _, size, offset, flags in table
            if not flags & (SCN_EXECUTE | SCN_DISCARDABLE) and not name.startswith((b".pdata", b".xdata"))
        )
        if not self.sections:
            raise DamagedError("it has no sections")
        for _, size, offset in self.sections:
            if size:
                source.require(offset, size, "a section")
        self.is_signed = 0 < self.directory[CERTIFICATES] < source.size  # stripping a signature leaves its entry
        if self.is_signed:
            source.require(self.directory[CERTIFICATES], directories[CERTIFICATES][1], "the signature")

    def _span(self, address: int) -> tuple[int, int]:
        """The file offsets of `address` and of its section's end."""
        for start, size, offset in self.sections:
            if start <= address < start + size:
                return address - start + offset, offset + size
        raise DamagedError(f"a table's address, {address:#x}, is in no section")

    def _names(self, addresses: list[int]) -> list[bytes]:
        names: dict[int, bytes] = {}
        left = sorted(set(addresses), reverse=True)
        while left:  # a tool that renames imports puts the new names in a section of its own
            first = left[-1]
            start, end = self._span(first)
            batch = []
            while left and left[-1] - first < end - start:
                batch.append(left.pop())
            names.update(zip(batch, self.source.names_at(start, end, [at - first for at in batch]), strict=True))
        return [names[address] for address in addresses]

    def _until_zero(self, layout: str, address: int, what: str) -> Iterator[tuple[int, ...]]:
        offset, end = self._span(address)
        size = struct.calcsize(layout)
        while count := min(256, (end - offset) // size):
            for record in self.source.table(layout, offset, count, what):
                if not record[0]:
                    return
                yield record
            offset += count * size

    def _imported(self, libraries: list[tuple[int, int]]) -> dict[str, list[bytes]]:
        found: dict[str, list[bytes]] = defaultdict(list)
        limit = min(MAX_SYMBOLS, self.source.size // 4)
        by_ordinal = 1 << (8 * struct.calcsize(self.word) - 1)
        for name, (_, table) in zip(self._names([name for name, _ in libraries]), libraries, strict=True):
            ordinals, addresses = [], []
            entries = self._until_zero(self.word, table, "an import table") if table else ()
            for (entry,) in entries:
                self.import_count = at_most(self.import_count + 1, limit, "imports")
                if entry & by_ordinal:
                    ordinals.append(b"#%d" % (entry & 0xFFFF))
                else:
                    addresses.append(entry + 2)
            found[text(name).lower()] += self._names(addresses) + ordinals
        return dict(found)

    def imports(self) -> dict[str, list[bytes]]:
        libraries: list[tuple[int, int]] = []
        if address := self.directory[IMPORTS]:
            offset, end = self._span(address)
            for at in range(offset, end - 19, 20):
                lookup, name, bound = self.source.unpack("<I8xII", at, "the import directory")
                if not name or not bound:
                    break
                libraries.append((name, lookup or bound))
                at_most(len(libraries), MAX_LIBRARIES, "libraries")
        return self._imported(libraries)

    def delay_imports(self) -> dict[str, list[bytes]]:
        libraries: list[tuple[int, int]] = []
        if address := self.directory[DELAY_IMPORTS]:
            for name, table in self._until_zero("<4xI8xI12x", address, "the delayed imports"):
                libraries.append((name, table))
                at_most(len(libraries), MAX_LIBRARIES, "libraries")
        return self._imported(libraries)

    def _array(self, layout: str, address: int, count: int) -> list[int]:
        if not at_most(count, MAX_SYMBOLS, "exports"):
            return []
        return [value for (value,) in self.source.table(layout, self._span(address)[0], count, "the export table")]

    def exports(self) -> str:
        if not self.directory[EXPORTS]:
            return ""
        start = self._span(self.directory[EXPORTS])[0]
        base, slots, named, slots_at, names_at, indexes_at = self.source.unpack("<16x6I", start, "the export table")
        addresses = self._array("<I", slots_at, slots)
        names = self._names(self._array("<I", names_at, named))
        taken = set(self._array("<H", indexes_at, named))
        unnamed = [b"#%d" % (base + index) for index, used in enumerate(addresses) if used and index not in taken]
        return lines(names + unnamed)

    def file_version(self) -> tuple[int, ...] | None:
        if not self.directory[RESOURCES]:
            return None
        root, step = self._span(self.directory[RESOURCES])[0], 0
        for wanted in (RT_VERSION, None, None):  # the tree's levels: type, name, language
            count = sum(self.source.unpack("<12xHH", root + step, "the resources"))
            entries = self.source.table("<II", root + step + 16, count, "the resources")
            step = next((child & 0x7FFFFFFF for key, child in entries if wanted in (None, key)), 0)
            if not step:
                return None
        address, size = self.source.unpack("<II", root + step, "the version resource")
        data = self.source.read(self._span(address)[0], min(size, 128), "the version resource")
        fixed = data.partition(FIXED_FILE_INFO)[2]
        if len(fixed) < 12:
            return None
        minor, major, revision, build = struct.unpack_from("<4x4H", fixed)
        return major, minor, build, revision
