"""ELF shared objects, read through the program headers as the loader does."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from coimport.model.binaries import Symbols
from coimport.model.targets import Platform
from coimport.scan.formats.image import Image, lines, text
from coimport.scan.formats.source import MAX_LIBRARIES, MAX_SYMBOLS, DamagedError, Source, at_most

ET_DYN = 3
PT_LOAD, PT_DYNAMIC = 1, 2
SHT_NULL, SHT_PROGBITS, SHT_STRTAB, SHT_NOBITS, SHT_DYNSYM = 0, 1, 3, 8, 11
SHF_ALLOC, SHF_EXECINSTR = 2, 4
DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SONAME, DT_DEBUG = 1, 4, 5, 6, 10, 14, 21
DT_NULL, DT_RPATH, DT_RUNPATH = 0, 15, 29
DT_GNU_HASH, DT_VERSYM, DT_FLAGS_1 = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB
DT_VERDEF, DT_VERDEFNUM, DT_VERNEED, DT_VERNEEDNUM = 0x6FFFFFFC, 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF
DF_1_PIE = 0x08000000
STB_GLOBAL, STB_WEAK, STB_GNU_UNIQUE = 1, 2, 10
VER_FLG_BASE, VER_FLG_WEAK = 1, 2
ARCHS = {
    3: "i686",
    21: "ppc64",
    22: "s390x",
    40: "armv7l",
    62: "x86_64",
    183: "aarch64",
    243: "riscv64",
    258: "loongarch64",
}
GPU_MACHINES = (190, 205, 224)  # NVIDIA, Intel, AMD


def read_elf(source: Source) -> Image | None:
    """Read a library, or give None for a program, an object file or GPU code."""
    width, byte_order = source.unpack("4xBB", 0, "the ELF header")
    if width not in (1, 2) or byte_order not in (1, 2):
        raise DamagedError("its ELF header names no known word size or byte order")
    return _Elf(source, wide=width == 2, order="<" if byte_order == 1 else ">").read()


class _Elf:
    def __init__(self, source: Source, wide: bool, order: str) -> None:
        self.source, self.wide, self.order = source, wide, order
        header = source.unpack(order + ("HH12xQQ6xHHHH2x" if wide else "HH8xII6xHHHH2x"), 16, "the ELF header")
        self.kind, self.machine, self.segments_at, self.sections_at = header[:4]
        self.segment_size, self.segment_count, self.section_size, self.section_count = header[4:]
        if not self.sections_at:
            self.section_count = 0
        self.loads: list[tuple[int, int, int]] = []
        self.tags: dict[int, int] = {}
        self.strings = b""

    def read(self) -> Image | None:
        if self.kind != ET_DYN or self.machine in GPU_MACHINES:
            return None
        entries = self._dynamic_entries()
        self.tags = dict(entries)
        if self.tags.get(DT_FLAGS_1, 0) & DF_1_PIE or (DT_DEBUG in self.tags and DT_SONAME not in self.tags):
            return None
        self.strings = self.source.read(self._table(DT_STRTAB), self.tags.get(DT_STRSZ, 0), "the string table")
        needed = tuple(self._name(value) for tag, value in entries if tag == DT_NEEDED)
        soname = self._name(self.tags[DT_SONAME]) if DT_SONAME in self.tags else None
        symbols = self._symbols()
        constants, contents = [], []
        for kind, flags, offset, size in self._sections():  # last, as they are at the end of a stream
            if kind not in (SHT_NULL, SHT_NOBITS) and size:
                self.source.require(offset, size, "a section")
            # With the strings, since a type that another library defines is only a symbol here.
            if kind in (SHT_PROGBITS, SHT_STRTAB) and flags & (SHF_ALLOC | SHF_EXECINSTR) == SHF_ALLOC:
                constants.append((offset, size))
            if kind == SHT_PROGBITS and flags & SHF_ALLOC and size:
                contents.append((offset, size))
        return Image(
            Platform.LINUX,
            (self._arch(),),
            soname,
            needed,
            symbols,
            search_paths=self._search_paths(),
            constants=tuple(constants),
            contents=tuple(contents),
        )

    def _arch(self) -> str:
        arch = ARCHS.get(self.machine, f"machine-{self.machine}")
        return "ppc64le" if arch == "ppc64" and self.order == "<" else arch

    def _search_paths(self) -> tuple[str, ...]:
        for tag in (DT_RUNPATH, DT_RPATH):  # the loader ignores the second if the first is there
            if tag in self.tags:
                return tuple(self._name(self.tags[tag]).split(":"))
        return ()

    def _sections(self) -> Iterator[tuple[int, int, int, int]]:
        layout = self.order + ("4xIQ8xQQ24x" if self.wide else "4xII4xII16x")
        return self.source.table(layout, self.sections_at, self.section_count, "the section table")

    def _dynamic_entries(self) -> list[tuple[int, int]]:
        if self.segment_size != (56 if self.wide else 32):
            raise DamagedError("its program headers have the wrong size")
        self.source.require(self.sections_at, self.section_size * self.section_count, "the section table")
        layout = self.order + ("I4xQQ8xQ16x" if self.wide else "III4xI12x")
        segments = list(self.source.table(layout, self.segments_at, self.segment_count, "the program header table"))
        self.loads = [(address, size, offset) for kind, offset, address, size in segments if kind == PT_LOAD and size]
        for _, size, offset in self.loads:
            self.source.require(offset, size, "a segment")
        for kind, _, address, size in segments:
            if kind == PT_DYNAMIC:
                count = at_most(size // (16 if self.wide else 8), 4 * MAX_LIBRARIES, "dynamic entries")
                layout = self.order + ("QQ" if self.wide else "II")
                entries = self.source.table(layout, self._offset(address), count, "the dynamic table")
                return list(itertools.takewhile(lambda entry: entry[0] != DT_NULL, entries))
        raise DamagedError("it has no dynamic table")

    def _offset(self, address: int) -> int:
        for start, size, offset in self.loads:
            if start <= address < start + size:
                return address - start + offset
        raise DamagedError(f"a table's address, {address:#x}, is in no segment")

    def _table(self, tag: int) -> int:
        if tag not in self.tags:
            raise DamagedError("its dynamic table is incomplete")
        return self._offset(self.tags[tag])

    def _name(self, offset: int) -> str:
        return text(self.source.names(self.strings, [offset])[0])

    def _symbol_count(self) -> int:
        if DT_GNU_HASH in self.tags:
            return self._count_from_gnu_hash()
        word = "Q" if self.wide and ARCHS.get(self.machine) == "s390x" else "I"
        return int(self.source.unpack(self.order + 2 * word, self._table(DT_HASH), "the hash table")[1])

    def _count_from_gnu_hash(self) -> int:
        """The table ends where the last hash chain does."""
        start, word = self._table(DT_GNU_HASH), self.order + "I"
        buckets, unhashed, filters = self.source.unpack(self.order + "III", start, "the hash table")
        start += 16 + filters * (8 if self.wide else 4)
        heads = self.source.table(word, start, at_most(buckets, MAX_SYMBOLS, "hash buckets"), "the hash table")
        last: int = max(heads, default=(0,))[0]
        if last < unhashed or not last:
            return self._count_from_sections() or int(unhashed)
        while not self.source.unpack(word, start + 4 * (buckets + last - unhashed), "a hash chain")[0] & 1:
            last += 1
        return last + 1

    def _count_from_sections(self) -> int:
        """A library that exports nothing has an empty hash table."""
        sizes = (size for kind, _, _, size in self._sections() if kind == SHT_DYNSYM)
        return next(sizes, 0) // (24 if self.wide else 16)

    def _symbols(self) -> Symbols:
        count = at_most(self._symbol_count(), MAX_SYMBOLS, "symbols")
        layout = self.order + ("IBxH16x" if self.wide else "I8xBxH")
        defined: dict[int, list[int]] = {STB_GLOBAL: [], STB_WEAK: [], STB_GNU_UNIQUE: []}
        undefined = []
        table = self.source.table(layout, self._table(DT_SYMTAB), count, "the symbol table")
        for index, (name, info, section) in enumerate(table):
            if section and info >> 4 in defined:
                defined[info >> 4].append(name)
            elif not section and info >> 4 == STB_GLOBAL:  # a weak import may stay unresolved
                undefined.append((index, name))
        strong, weak, unique = (lines(self.source.names(self.strings, names)) for names in defined.values())
        library_of, needed_versions = self._needed_versions()
        version_of = self._version_indexes(count) if library_of else [0] * count
        imports = defaultdict(list)
        for index, name in undefined:
            imports[library_of.get(version_of[index], "")].append(name)
        return Symbols(
            exports="\n".join(filter(None, (strong, weak, unique))),
            weak=weak,
            unique=unique,
            imports={library: lines(self.source.names(self.strings, names)) for library, names in imports.items()},
            versions="\n".join(self._defined_versions()),
            needed_versions={library: "\n".join(names) for library, names in needed_versions.items()},
        )

    def _version_indexes(self, count: int) -> list[int]:
        table = self.source.table(self.order + "H", self._table(DT_VERSYM), count, "the version table")
        return [index & 0x7FFF for (index,) in table]

    def _chain(self, layout: str, offset: int, count: int) -> list[tuple[int, ...]]:
        """Each record's offset and fields. The last field of `layout` leads to the next record."""
        records = []
        for _ in range(at_most(count, MAX_LIBRARIES, "symbol versions")):
            *fields, step = self.source.unpack(self.order + layout, offset, "a symbol version")
            records.append((offset, *fields))
            if not step:
                break
            offset += step
        return records

    def _needed_versions(self) -> tuple[dict[int, str], dict[str, list[str]]]:
        library_of, versions = {}, defaultdict(list)
        if DT_VERNEED in self.tags:
            needs = self._chain("2xHIII", self._table(DT_VERNEED), self.tags.get(DT_VERNEEDNUM, 0))
            for offset, count, file, first in needs:
                library = self._name(file)
                for _, flags, index, name in self._chain("4xHHII", offset + first, count):
                    library_of[index] = library
                    if not flags & VER_FLG_WEAK:
                        versions[library].append(self._name(name))
        return library_of, versions

    def _defined_versions(self) -> list[str]:
        if DT_VERDEF not in self.tags:
            return []
        records = self._chain("2xH8xII", self._table(DT_VERDEF), self.tags.get(DT_VERDEFNUM, 0))
        return [
            self._name(self.source.unpack(self.order + "I", offset + first, "a symbol version")[0])
            for offset, flags, first in records
            if not flags & VER_FLG_BASE
        ]
