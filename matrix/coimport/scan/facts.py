"""From one file's bytes to a Binary."""

import re

from coimport.model.binaries import Binary, Symbols
from coimport.model.targets import Platform
from coimport.scan import paths
from coimport.scan.formats.detect import READERS, platform_of
from coimport.scan.formats.image import Image
from coimport.scan.formats.source import DamagedError, Source
from coimport.scan.markers import Markers, find_markers
from coimport.scan.symbols import has_name

# A bigger file is searched for binding ids only if it uses Python's API, as all binding code does.
ALWAYS_SEARCHED_BYTES = 1 << 20
# A linker script, or a symbolic link that was saved as text, may have a library's name.
_POINTER = re.compile(rb"\s*(?:/\*|INPUT\b|GROUP\b|OUTPUT_FORMAT\b|[\w./+-]+\.(?:so|dylib|dll)[\w.]*\s*$)")
_C_RUNTIMES = (("ucrt", r"api-ms-win-crt-|ucrtbase"), ("msvcrt", r"msvcrt\.dll"))
_CXX_RUNTIMES = (("libstdc++", r"libstdc\+\+"), ("libc++", r"libc\+\+"), ("msvc", r"msvcp\d"))


def read_member(source: Source, path: str, platform: Platform | None) -> Binary | None:
    """Read one file of a distribution for `platform`. Give None unless it is a library that could be loaded."""
    head = source.read(0, min(source.size, 256), "the header")
    found = platform_of(head)
    try:
        if found:
            return read_binary(source, path, found)
        if paths.is_named_like_module(path) or (paths.is_named_like_library(path) and not _POINTER.match(head)):
            raise DamagedError("it is named like a library, and is not ELF, PE or Mach-O")
    except DamagedError:
        foreign = found and platform and found is not platform and not paths.is_named_like_module(path)
        by_chance = found is Platform.WINDOWS and not paths.is_named_like_library(path)  # "MZ" is only two letters
        if not (foreign or by_chance or paths.is_sample(path)):
            raise
    return None


def read_binary(source: Source, path: str, platform: Platform) -> Binary | None:
    """Read a library. The distribution, version and digest are left for the caller to fill."""
    image = READERS[platform](source)
    if image is None:
        if paths.is_named_like_module(path):
            raise DamagedError("it is named like an extension module, and is not a shared library")
        return None
    searched = source.size <= ALWAYS_SEARCHED_BYTES or _uses_python(image.symbols)
    markers = find_markers(source.chunks()) if searched else Markers()
    name, windows = path.rpartition("/")[2], platform is Platform.WINDOWS
    return Binary(
        distribution="",
        version="",
        path=path,
        platform=platform,
        archs=image.archs,
        module=module_name(image.symbols, path),
        library_name=name.lower() if windows else image.own_name or name,
        needed=image.needed,
        pybind11_ids=markers.pybind11_ids,
        swig_tables=markers.swig_tables,
        uses_nanobind=markers.uses_nanobind,
        c_runtime=_c_runtime(image) if windows else None,
        cxx_runtime=_cxx_runtime(image, markers),
        toolset=image.linker if image.linker and 6 <= image.linker[0] <= 20 else None,  # GNU ld says 2.x
        file_version=image.file_version,
        nameless=not windows and not image.own_name,
        delay_loaded=image.delay_loaded,
        search_paths=image.search_paths,
        symbols=image.symbols,
    )


def _uses_python(symbols: Symbols) -> bool:
    lists = (symbols.exports, *symbols.imports.values())
    return any(names.startswith("Py") or "\nPy" in names for names in lists)


def module_name(symbols: Symbols, path: str) -> str | None:
    """Give the import name of the file at `path`, if it exports the function that Python would call."""
    module = paths.import_name(path)
    if not module:
        return None
    name = module.rpartition(".")[2]
    suffix = f"_{name}" if name.isascii() else "U_" + name.encode("punycode").decode().replace("-", "_")
    if has_name(symbols.exports, f"PyInit{suffix}") or has_name(symbols.exports, f"PyModExport{suffix}"):
        return module
    return None


def module_without_entry(binary: Binary) -> str | None:
    """The import name of a file that is meant as an extension module, but whose `PyInit_` is misnamed or hidden."""
    is_misnamed = "\nPyInit_" in f"\n{binary.symbols.exports}"
    is_hidden = paths.is_named_like_module(binary.path) and _uses_python(binary.symbols)
    return paths.import_name(binary.path) if not binary.module and (is_misnamed or is_hidden) else None


def _linked(image: Image, runtimes: tuple[tuple[str, str], ...]) -> str | None:
    for runtime, pattern in runtimes:
        for library in image.needed:
            if re.match(pattern, library.rpartition("/")[2]):
                return runtime
    return None


def _c_runtime(image: Image) -> str:
    if linked := _linked(image, _C_RUNTIMES):
        return linked
    for library in image.needed:
        if re.fullmatch(r"msvcr\d+d?\.dll", library):
            return library.removesuffix(".dll")
    return "static"


def _cxx_runtime(image: Image, markers: Markers) -> str | None:
    if linked := _linked(image, _CXX_RUNTIMES):
        return linked
    ids = " ".join(markers.pybind11_ids)
    ids_name_a_runtime = "_libstdcpp" in ids or "_libcpp" in ids
    if image.platform is Platform.WINDOWS and ids and not ids_name_a_runtime:
        return "msvc" if any(name.startswith("vcruntime") for name in image.needed) else "msvc (static)"
    if not ids_name_a_runtime and not has_name(image.symbols.exports, "__cxa_throw"):
        return None
    family = "libc++" if "_libcpp" in ids or "_ZNSt3__1" in image.symbols.exports else "libstdc++"
    is_borrowed = any(has_name(names, "__cxa_throw") for names in image.symbols.imports.values())
    return family if is_borrowed else f"{family} (static)"
