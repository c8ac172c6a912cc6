"""Neutral facts about distributions and their binaries."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coimport.model.findings import Culprit, Gap
from coimport.model.targets import Platform


@dataclass(frozen=True)
class Symbols:
    """Dynamic symbols. Each list is one string with a name per line, which is small and quick to load."""

    exports: str = ""
    weak: str = ""  # the exports that are weak: inline functions and templates
    unique: str = ""  # the exports that are GNU_UNIQUE: one instance per process
    imports: Mapping[str, str] = field(default_factory=dict)  # by library; under "" when any library may give them
    versions: str = ""  # the ELF symbol versions that it defines
    needed_versions: Mapping[str, str] = field(default_factory=dict)  # by library
    reexports: bool = False  # it passes on another library's exports, so `exports` is not all


@dataclass(frozen=True)
class Binary:
    distribution: str  # normalized
    version: str
    path: str  # relative to site-packages, with forward slashes
    platform: Platform
    archs: tuple[str, ...] = ()
    module: str | None = None  # the import name, if this is an extension module
    library_name: str | None = None  # soname, lower-case DLL name or install name
    needed: tuple[str, ...] = ()
    pybind11_ids: tuple[str, ...] = ()  # in full: "__pybind11_internals_v11_system_..._1__"
    swig_tables: tuple[str, ...] = ()
    uses_nanobind: bool = False
    c_runtime: str | None = None  # Windows: "ucrt", "msvcrt" or "static"
    cxx_runtime: str | None = None  # "libstdc++", "libc++" or "msvc", with " (static)" if linked in
    toolset: tuple[int, ...] | None = None  # the MSVC linker's version, like (14, 44)
    file_version: tuple[int, ...] | None = None  # from a PE version resource
    delay_loaded: tuple[str, ...] = ()  # the part of `needed` that is loaded on first use, or may be absent
    search_paths: tuple[str, ...] = ()  # its RPATH, RUNPATH or LC_RPATH folders, as written
    nameless: bool = False  # it has no soname or install name, so `library_name` is only its file's name
    loaded_globally: bool = False  # its package's start-up code seems to load it with RTLD_GLOBAL
    digest: str = ""  # as in Distribution.files
    # The absolute file, for a binary that is not at site-packages/`path`: an editable install's, or a .pth folder's.
    location: str = field(default="", compare=False, metadata={"saved": False})
    symbols: Symbols = field(default=Symbols(), repr=False, compare=False, metadata={"saved": False})

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def culprit(self) -> Culprit:
        return Culprit(self.distribution, self.path, self.version)


@dataclass(frozen=True)
class Distribution:
    name: str  # normalized
    version: str
    files: Mapping[str, str] = field(default_factory=dict)  # installed path -> digests like "sha256=...", or ""
    requires: tuple[str, ...] = ()  # normalized names, whatever their markers, without those of extras
    platform: Platform | None = None  # from a wheel's tag
    has_programs: bool = False  # native executables, which run in processes of their own
    stubs: tuple[str, ...] = ()  # the __init__.py files that are empty or only declare a namespace
    namespaces: tuple[str, ...] = ()  # the __init__.py files that declare a namespace, and do no more
    path_folders: tuple[str, ...] = ()  # its folders that its .pth files put on sys.path, each with a final slash


@dataclass(frozen=True)
class Inventory:
    distributions: tuple[Distribution, ...] = ()
    binaries: tuple[Binary, ...] = ()
    unreadable: tuple[Gap, ...] = ()


def short_id(pybind11_id: str) -> str:
    return pybind11_id.removeprefix("__pybind11_internals_").removesuffix("__")
