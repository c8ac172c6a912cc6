"""Pure questions about what binaries export and need."""

import functools
import re
from collections.abc import Iterable

from coimport.model.binaries import Binary
from coimport.model.targets import Platform

_STANDARD = re.compile(
    r"_Z(?:T[VISTC]|G[VR]|GTt|T[hv][n\d_]+)?Z?N?[KVRO]*(?:S[tabsiod]|9__gnu_cxx|10__cxxabiv1|11__gnu_debug)"
    r"|_Z(?:n[wa]|d[la])|_ZT[IS]P?K?(?:[a-z]|D[a-z])$|__cxa_|__gxx_personality|__dynamic_cast$"
)
# Code that only the runtime's own archive defines. No header instantiates it.
_RUNTIME_CORE = re.compile(
    r"\n(__cxa_throw|__gxx_personality_v0|_ZNSt(?:6localeC[12]|8ios_base4InitC|13random_device\d+_M_).*)(?=\n)"
)
_RUNTIME_NAME = re.compile(r"lib(?:stdc\+\+|c\+\+|c\+\+abi)(?:\.|-6\.dll)")


@functools.lru_cache(maxsize=32)
def split(names: str) -> frozenset[str]:
    return frozenset(names.split("\n") if names else ())


def has_name(names: str, name: str) -> bool:
    return f"\n{name}\n" in names or names.startswith(f"{name}\n") or names.endswith(f"\n{name}") or names == name


def exports(binary: Binary) -> frozenset[str]:
    return split(binary.symbols.exports)


def strong_exports(binary: Binary) -> frozenset[str]:
    """Its own functions and data, as opposed to what headers put into every user."""
    return exports(binary) - split(binary.symbols.weak) - unique_exports(binary)


def unique_exports(binary: Binary) -> frozenset[str]:
    """GNU_UNIQUE symbols: the first library to define one gives it to the whole process."""
    return split(binary.symbols.unique)


def imports(binary: Binary) -> frozenset[str]:
    """The symbols without which it does not load."""
    return split("\n".join(filter(None, binary.symbols.imports.values())))


def is_cxx_runtime_symbol(name: str) -> bool:
    """Whether a mangled name belongs to the C++ standard library or its ABI."""
    return bool(_STANDARD.match(name))


def is_cxx_runtime(binary: Binary) -> bool:
    return bool(_RUNTIME_NAME.match((binary.library_name or "").rpartition("/")[2]))


def exports_cxx_runtime(binary: Binary) -> bool:
    """Say whether it exports a linked-in copy of the C++ runtime, or a part of one. Template instances do not count."""
    core = set(_RUNTIME_CORE.findall(f"\n{binary.symbols.exports}\n"))
    if not core or is_cxx_runtime(binary):
        return False
    return not core <= split(binary.symbols.weak)


def lacking_symbols(
    user: Binary, library: str, copy: Binary, *, intended: Binary | None = None, others: Iterable[Binary] = ()
) -> tuple[str, ...]:
    """List what `user` needs from the library called `library`, and `copy` certainly lacks.

    ELF ties only versioned symbols to a library. For the rest, give the `intended` copy, which `user` was shipped
    with, and the `others` that it loads, since any of them may supply a symbol. A missing ELF version is spelt
    `version NAME`.
    """
    if copy.symbols.reexports:
        return ()
    wanted = {name for name in split(user.symbols.imports.get(library, "")) if not name.startswith("#")}
    if user.platform is not Platform.LINUX:
        return tuple(sorted(wanted - exports(copy)))

    if intended:
        untied = split(user.symbols.imports.get("", "")) & exports(intended)
        wanted |= {name for name in untied if not is_cxx_runtime_symbol(name)}  # libstdc++ may have those too
    lacking = wanted - exports(copy)
    for other in others:
        if lacking and other.library_name != library:
            lacking -= exports(other)

    found = sorted(lacking)
    if copy.symbols.versions:  # the loader only warns about a library that has no versions at all
        for version in sorted(split(user.symbols.needed_versions.get(library, "")) - split(copy.symbols.versions)):
            found.append(f"version {version}")
    return tuple(found)
