"""Finds code that opens a library by its name, which a rename would break in a function that no scenario calls."""

import re

from coimport.errors import IncompleteError
from coimport.isolation.rewriting import Rewrite
from coimport.model.binaries import Binary
from coimport.model.targets import Platform
from coimport.rules.evidence.case import Seen
from coimport.support.searching import holds

_TEXT = (".py", ".json", ".toml", ".yaml", ".yml", ".cfg", ".ini")
_OPENS_LIBRARIES = re.compile(rb"ctypes|cffi|dlopen|load_library")


def require_unused(rewrite: Rewrite, seen: Seen) -> None:
    """Raise if the renamed library's package, or one that requires it, still holds the old name."""
    library = rewrite.renamed
    if library is None:
        return
    for distribution in seen.inventory.distributions:
        if library.distribution not in seen.process.required_by(distribution.name):
            continue
        for path in distribution.files:
            if path in seen.binaries:
                is_named = _binary_names(library, seen.binaries[path], rewrite, seen)
            else:
                is_named = path.endswith(_TEXT) and ".dist-info/" not in path and _text_names(library, path, seen)
            if is_named:
                raise IncompleteError(f"cannot rename {library.name}: {path} may open it by that name")


def _text_names(library: Binary, path: str, seen: Seen) -> bool:
    """Look for the name in full, and for the parts that code builds it from, as find_library("dep") does."""
    file = seen.locate(path)
    stems = {name.partition(".")[0] for name in (library.name, library.library_name or library.name)}
    for stem in stems:
        whole, bare = re.escape(stem.encode()), re.escape(stem.removeprefix("lib").encode())
        suffix = rb"dll" if library.platform is Platform.WINDOWS else rb"so"
        if holds(file, re.compile(rb"(?<![\w-])%b\.%b\b" % (whole, suffix), re.IGNORECASE)):
            return True
        part = re.compile(rb"""["'/](?:lib)?%b\.?["'*{%%]""" % bare, re.IGNORECASE)
        if holds(file, part) and holds(file, _OPENS_LIBRARIES):
            return True
    return False


def _binary_names(library: Binary, binary: Binary, rewrite: Rewrite, seen: Seen) -> bool:
    """Look for the name as a string for dlopen or LoadLibrary, beyond the loader's own entries."""
    name = library.library_name or library.name
    if library.platform is Platform.WINDOWS:
        if binary.library_name == library.library_name:
            return False
        data = (rewrite.files.get(binary.path) or seen.read(binary.path)).lower()
        return f"{name}\0".encode() in data or name.encode("utf-16-le") in data
    stem = re.escape(name.partition(".")[0].encode())
    strings = re.findall(rb"%b\.so[\d.]*\0" % stem, seen.read(binary.path))
    has_an_entry = name in binary.needed or (binary.library_name == name and not binary.nameless)
    return len(strings) > 1 if has_an_entry else bool(strings)
