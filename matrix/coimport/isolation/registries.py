"""What pybind11 holds under one id, as a live process showed it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from coimport.probe.prober import Prober

ANYTHING = "..."
_OWN_DATA = "_life_support"  # which pybind11 itself keeps among the shared data, up to internals version 4
# From pybind11 3.0.2, a PYBIND11_MODULE looks the internals up twice, so it also joins those that it has just made.
_SIGNS_OF_JOINING_ITSELF = (b"create_pp_content_once", b"Python version mismatch: module was compiled for")


@dataclass(frozen=True)
class Translator:
    """An exception translator that a library registered for every module with its id."""

    library: str
    catches: tuple[str, ...]  # mangled type names, or ANYTHING; empty if it could not be asked


@dataclass(frozen=True)
class Registry:
    types: Mapping[str, str] = field(default_factory=dict)  # mangled name -> the library that bound it
    local_types: Mapping[str, str] = field(default_factory=dict)  # the same, for those bound as module_local
    translators: tuple[Translator, ...] = ()
    shared_data: tuple[str, ...] = ()  # the keys of `py::set_shared_data`

    @property
    def bound(self) -> Mapping[str, str]:
        return {**self.local_types, **self.types}

    @property
    def caught(self) -> Mapping[str, str]:
        """Each type that a translator catches by name, with that translator's library."""
        libraries = {}
        for translator in self.translators:
            libraries.update(dict.fromkeys(translator.catches, translator.library))
        return libraries


def read_registries(note: str, prober: Prober) -> dict[str, Registry]:
    """Read what `standalone/registries.py` reported. An id whose layout it did not know is left out."""
    registries = {}
    for pybind11_id, facts in json.loads(note).items():
        translators = []
        for translator in reversed(facts["translators"]):
            translators.append(Translator(prober.paths.shorten(translator["library"]), tuple(translator["catches"])))
        if not translators:  # pybind11's default one is always there
            continue
        default, *added = translators
        if "libstdcpp" not in pybind11_id:
            added = _without_joining_ones(added, default.library, prober)
        registries[pybind11_id] = Registry(
            {name: prober.paths.shorten(library) for name, library in facts["types"].items()},
            {name: prober.paths.shorten(library) for name, library in facts["local_types"].items()},
            tuple(added),
            tuple(key for key in facts["shared_data"] if key != _OWN_DATA),
        )
    return registries


def _without_joining_ones(oldest_first: Sequence[Translator], creator: str, prober: Prober) -> list[Translator]:
    """Except with libstdc++, pybind11 adds a translator of its own for each library that joins existing internals."""
    creator_bytes = prober.locate(creator).read_bytes() if prober.locate(creator).is_file() else b""
    joined = set()
    if not all(sign in creator_bytes for sign in _SIGNS_OF_JOINING_ITSELF):
        joined.add(creator)
    translators = []
    for translator in oldest_first:
        if translator.library in joined:
            translators.append(translator)
        joined.add(translator.library)
    return translators
