"""One wheel's exports that the loader binds in place of another's own code."""

import contextlib
import functools
import struct
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.libraries import file_name
from coimport.model.scenarios import Experiment
from coimport.probe.instruments.bindings import Binding
from coimport.rules.evidence.captures import captures_in, parties, users_of, what_was_bound
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import faulting_stack, libraries_on, name
from coimport.rules.evidence.hooks import entrances, hook, load_first
from coimport.rules.evidence.rule import Rule, Stage
from coimport.scan.symbols import is_cxx_runtime_symbol, unique_exports
from coimport.support.words import some

_DYNAMIC_SYMBOLS, _UNIQUE, _WEAK = 11, 10, 2
_WITH_FLAGS = '''\
def load_with_flags(names, added, dropped):
    """Changes how the libraries of these packages are opened while they are imported."""

    @contextlib.contextmanager
    def changed():
        import ctypes

        def flags(value):
            return (value | getattr(os, added, 0)) & ~getattr(os, dropped, 0)

        usual, set_flags, dlopen = sys.getdlopenflags(), sys.setdlopenflags, ctypes._dlopen
        sys.setdlopenflags = lambda value: set_flags(flags(value))
        ctypes._dlopen = lambda path, mode=0: dlopen(path, flags(mode))
        sys.setdlopenflags(usual)
        try:
            yield
        finally:
            sys.setdlopenflags, ctypes._dlopen = set_flags, dlopen
            set_flags(usual)

    around_import(names, changed)'''


def explain(case: Case) -> Iterator[Cause]:
    for provider, taken in captures_in(case).items():
        if taken := [binding for binding in taken if not is_cxx_runtime_symbol(binding.symbol)]:
            message = f"{name(provider.culprit)} exports symbols that {users_of(case, taken)} then uses by mistake"
            yield Cause(
                RULE.name,
                message,
                parties(case, provider),
                f"{what_was_bound(provider, taken)} The first definition that is global to the process wins.",
                "use them in separate processes",
                "compile with -fvisibility=hidden, and do not load with RTLD_GLOBAL",
                experiments=functools.partial(_experiments, case, provider, taken),
                is_likely=provider.path in libraries_on(faulting_stack(case.attempt)),
                hazard=message,
                other_packages=tuple(sorted(_victims(case, taken))),
            )


def _victims(case: Case, taken: list[Binding]) -> set[str]:
    return {case.binaries[binding.user].distribution for binding in taken if binding.user in case.binaries}


def _experiments(case: Case, provider: Binary, taken: list[Binding]) -> list[Experiment]:
    """Make one for each way in which an export gets out of its wheel."""
    owner = provider.distribution
    modules = sorted(entrances(owner, case.inventory))
    victims = _victims(case, taken)
    system_libraries = {file_name(binding.user) for binding in taken if binding.user not in case.binaries}

    found = []
    if system_libraries:
        library = min(system_libraries)
        found.append(load_first(f"with the system's {library} loaded first", modules, library))
    symbols = {binding.symbol for binding in taken}
    unique = unique_exports(provider) & symbols
    if unique:
        files = ((provider.path, _without_unique(case.read(provider.path))),)
        found.append(Experiment(f"with {owner}'s GNU_UNIQUE symbols made ordinary", files=files))
    if victims and unique != symbols:
        found.append(hook(f"with {owner} loaded without RTLD_GLOBAL", _WITH_FLAGS, modules, "", "RTLD_GLOBAL"))
        theirs = {binary.module for binary in case.loaded if binary.distribution in victims and binary.module}
        for victim in victims:
            theirs.update(entrances(victim, case.inventory))
        title = f"with {some(sorted(victims), 2)} preferring its own symbols"
        found.append(hook(title, _WITH_FLAGS, sorted(theirs), "RTLD_DEEPBIND", ""))
    return found


def _without_unique(data: bytes) -> bytes:
    """Make each GNU_UNIQUE dynamic symbol weak, in a 64-bit little-endian ELF file."""
    changed = bytearray(data)
    with contextlib.suppress(struct.error, IndexError):
        table, entry_size, sections = struct.unpack_from("<Q10xHH", data, 40)
        for index in range(sections):
            kind, start, length = struct.unpack_from("<4xI16xQQ", data, table + entry_size * index)
            if kind != _DYNAMIC_SYMBOLS:
                continue
            for info in range(start + 4, start + length, 24):  # a symbol's binding and type share its fifth byte
                if data[info] >> 4 == _UNIQUE:
                    changed[info] = _WEAK << 4 | data[info] & 15
    return bytes(changed)


RULE = Rule(
    "symbol-captured",
    summary="One wheel's exports are used in place of another's own code",
    mechanism="On Linux the first definition of a symbol in the global scope wins. A library loaded with "
    "RTLD_GLOBAL, or a GNU_UNIQUE symbol, can therefore take over calls in a later one. The stack "
    "shows only the victim, so coimport runs the scenario again with `LD_DEBUG=bindings` and reads "
    "what the loader bound.",
    example="In coimport's tests, two libraries export `answer()`. The first is loaded with RTLD_GLOBAL, and the "
    "second then calls the wrong one.",
    today="Import the victim first, or use separate processes.",
    maintainers="Compile with `-fvisibility=hidden` or a version script, and do not load with RTLD_GLOBAL.",
    explain=explain,
    stage=Stage.TRACED,
    rank=20,
    stems_from="leaked-cxx-runtime",
)
