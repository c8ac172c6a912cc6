"""LIEF's answers beside ours. `python tests/scan/lief_facts.py FOLDER` compares every library in a folder."""

import sys
from pathlib import Path

import lief

from coimport.errors import UnreadableError
from coimport.scan import symbols
from coimport.scan.inventory import read_library
from coimport.scan.paths import is_named_like_library

lief.logging.disable()
WEAK = 2


def ours(path):
    binary = read_library(path)
    facts = {"needed": set(binary.needed), "exports": symbols.exports(binary), "name": binary.library_name}
    if binary.platform == "windows":
        imports = {(dll, name) for dll, names in binary.symbols.imports.items() for name in symbols.split(names)}
        return facts | {"imports": imports, "version": binary.file_version, "delayed": set(binary.delay_loaded)}
    facts["imports"] = symbols.imports(binary)
    if binary.platform == "linux":
        facts["unique"] = symbols.unique_exports(binary)
        facts["versions"] = {name: symbols.split(each) for name, each in binary.symbols.needed_versions.items()}
    return facts


def liefs(path):
    read = _elf if lief.is_elf(str(path)) else _pe if lief.is_pe(str(path)) else _macho
    return read(path)


def _elf(path):
    binary, kinds = lief.ELF.parse(path), lief.ELF.Symbol.BINDING
    table = [(each.name, each.binding, each.shndx) for each in binary.dynamic_symbols]
    soname = binary.get(lief.ELF.DynamicEntry.TAG.SONAME)
    return {
        "name": soname.name if soname else path.name,
        "needed": set(binary.libraries),
        "exports": {name for name, binding, section in table if section and binding != kinds.LOCAL},
        "imports": {name for name, binding, section in table if not section and binding == kinds.GLOBAL},
        "unique": {name for name, binding, _ in table if binding == kinds.GNU_UNIQUE},
        "versions": {
            need.name: {each.name for each in need.get_auxiliary_symbols() if not each.flags & WEAK}
            for need in binary.symbols_version_requirement
        },
    }


def _pe(path):
    binary = lief.PE.parse(path)
    libraries = [*binary.imports, *binary.delay_imports]
    entries = binary.get_export().entries if binary.has_exports else []
    version = None
    if binary.has_resources and (found := binary.resources_manager.version):
        info = found[0].file_info
        version = (*divmod(info.file_version_ms, 1 << 16), *divmod(info.file_version_ls, 1 << 16))
    return {
        "name": path.name.lower(),
        "needed": {each.name.lower() for each in libraries},
        "delayed": {each.name.lower() for each in binary.delay_imports}
        - {each.name.lower() for each in binary.imports},
        "exports": {each.name or f"#{each.ordinal}" for each in entries if each.name or each.function_rva},
        "imports": {
            (library.name.lower(), f"#{each.ordinal}" if each.is_ordinal else each.name)
            for library in libraries
            for each in library.entries
        },
        "version": version,
    }


def _macho(path):
    """Exports come from the export trie here, and from the symbol table in our reader."""
    universal = lief.MachO.parse(path)
    name, needed, exports, imports = path.name, set(), set(), []
    for binary in reversed(list(universal)):  # the first slice names the library
        for library in binary.libraries:
            if library.command == lief.MachO.LoadCommand.TYPE.ID_DYLIB:
                name = library.name
            else:
                needed.add(library.name)
        exports |= {each.name.removeprefix("_") for each in binary.symbols if each.has_export_info}
        undefined = [each for each in binary.symbols if each.raw_type == 1 and not each.description & 0x40]
        imports.append({each.name.removeprefix("_") for each in undefined})
    return {"name": name, "needed": needed, "exports": exports, "imports": set.intersection(*imports)}


def compare_folder(folder):
    compared = differing = 0
    for path in folder.rglob("*"):
        if is_named_like_library(path.name) and path.is_file() and path.stat().st_size < 30 << 20:
            try:
                mine = ours(path)
            except UnreadableError as error:
                print(error.message)
                continue
            theirs = liefs(path)
            compared += 1
            if keys := [key for key in mine if mine[key] != theirs[key]]:
                differing += 1
                print(f"{path} differs in {', '.join(keys)}")
    print(f"{compared} compared, {differing} differ")
    return differing


if __name__ == "__main__":
    sys.exit(bool(compare_folder(Path(sys.argv[1]))))
