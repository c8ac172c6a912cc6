"""Neutral facts about distributions and their binaries."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coimport.model.findings import Culprit, Gap
from coimport.model.targets import Platform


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
    files: Mapping[str, str] = field(default_factory=dict)  # installed path -> content digest, "" if unknown
    requires: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inventory:
    distributions: tuple[Distribution, ...] = ()
    binaries: tuple[Binary, ...] = ()
    unreadable: tuple[Gap, ...] = ()
