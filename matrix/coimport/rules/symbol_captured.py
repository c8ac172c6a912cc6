from collections import defaultdict

from coimport.model.binaries import Binary
from coimport.model.libraries import file_name
from coimport.model.scenarios import Binding
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_of, faulting_stack, libraries_on
from coimport.rules.evidence.rule import Rule
from coimport.scan.symbols import exports_cxx_runtime, is_cxx_runtime_symbol


def explain(case: Case) -> Cause | None:
    """The stack shows only the victim, so this goes by what the loader says that it bound."""
    captures = _captures(case)
    if not captures:
        return None
    on_stack = libraries_on(faulting_stack(case.attempt))
    provider = max(captures, key=lambda binary: (binary.path in on_stack, len(captures[binary])))
    taken = captures[provider]
    symbols = sorted({binding.symbol for binding in taken}, key=len)
    users = " and ".join(sorted({file_name(binding.user) for binding in taken})[:3])
    culprits = (provider.culprit, *culprits_of(case.attempt, case.inventory)[:1])
    mechanism = f"The loader bound {len(symbols)} of the symbols that {users} uses into it, such as {symbols[0]}."
    if exports_cxx_runtime(provider) and any(map(is_cxx_runtime_symbol, symbols)):
        return Cause(
            "leaked-cxx-runtime",
            f"{provider.name} in {provider.distribution} exports its own linked-in C++ runtime, and takes over a "
            "part of the one that other modules use",
            culprits,
            f"{mechanism} Two versions of the runtime then work on each other's data.",
            "use them in separate processes",
            "link with -Wl,--exclude-libs,ALL or a version script, or use the system's C++ runtime",
        )
    return Cause(
        "symbol-captured",
        f"{provider.name} in {provider.distribution} captures symbols that {users} should find elsewhere",
        culprits,
        f"{mechanism} The first definition that is global to the process wins.",
        "use them in separate processes",
        "compile with -fvisibility=hidden, and do not load with RTLD_GLOBAL",
    )


def _captures(case: Case) -> dict[Binary, list[Binding]]:
    """Bindings from a library that a module loads when alone, into one that it does not."""
    worlds = [set(alone.loaded) for alone in case.alone.values()]
    found = defaultdict(list)
    for binding in case.traced.bindings if case.traced else ():
        provider = case.binaries.get(binding.provider)
        if provider and any(binding.user in world and binding.provider not in world for world in worlds):
            found[provider].append(binding)
    # Every C++ library exports a few instances of standard templates, and any copy will do.
    return {
        provider: taken
        for provider, taken in found.items()
        if not _stands_in(provider, case, worlds)
        and (exports_cxx_runtime(provider) or not all(is_cxx_runtime_symbol(each.symbol) for each in taken))
    }


def _stands_in(provider: Binary, case: Case, worlds: list[set[str]]) -> bool:
    """A namesake of a library that some module loads alone is a name clash, or harmless."""
    own = {path for world in worlds if provider.path not in world for path in world} - set(case.attempt.loaded)
    names = {case.binaries[path].library_name if path in case.binaries else file_name(path) for path in own}
    return provider.library_name is not None and provider.library_name in names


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
)
