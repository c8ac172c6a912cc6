"""Symbols that the loader bound into a wheel's library, for a user that never asked for that library."""

from collections import defaultdict

from coimport.model.binaries import Binary
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name
from coimport.model.scenarios import Binding
from coimport.model.targets import Platform
from coimport.rules.evidence.case import Case
from coimport.rules.evidence.frames import culprit_at, culprits_of, faulting_stack, libraries_on, name
from coimport.scan.symbols import exports_cxx_runtime, is_cxx_runtime_symbol
from coimport.support.symbols import demangle
from coimport.support.words import count, some


def captures_in(case: Case) -> dict[Binary, list[Binding]]:
    """By the library that took them, likeliest first. The stack shows only the victim, so the loader is asked."""
    if case.process.platform is not Platform.LINUX or len({each.distribution for each in case.loaded}) < 2:
        return {}
    found = defaultdict(list)
    linked: dict[str, set[str]] = {}
    for binding in case.traced.bindings:
        provider, user = case.binaries.get(binding.provider), case.binaries.get(binding.user)
        if user and user.path not in linked:
            linked[user.path] = {needed for each in case.process.closure([user]) for needed in each.needed}
        is_meant = user and provider and provider.distribution in case.process.required_by(user.distribution)
        if provider and not is_meant and provider.library_name not in linked.get(binding.user, ()):
            found[provider].append(binding)
    # Every C++ library exports a few instances of standard templates, and any copy will do.
    real = [each for each in found if leaks_runtime(each, found[each]) or not all(map(_is_standard, found[each]))]
    on_stack = libraries_on(faulting_stack(case.attempt))
    return {each: found[each] for each in sorted(real, key=lambda each: (each.path not in on_stack, -len(found[each])))}


def leaks_runtime(provider: Binary, taken: list[Binding]) -> bool:
    return exports_cxx_runtime(provider) and any(map(_is_standard, taken))


def parties(case: Case, provider: Binary) -> tuple[Culprit, ...]:
    victims = [each for each in culprits_of(case.attempt, case.inventory) if each != provider.culprit]
    return provider.culprit, *victims[:1]


def users_of(case: Case, taken: list[Binding]) -> str:
    return some((name(culprit_at(user, case.inventory)) for user in sorted({each.user for each in taken})), 3)


def what_was_bound(provider: Binary, taken: list[Binding]) -> str:
    symbols = sorted({binding.symbol for binding in taken}, key=lambda symbol: (len(symbol), symbol))
    number, example = count(len(symbols), "symbol"), demangle(symbols[0])
    return f"The loader bound {number} into {file_name(provider.path)}, such as {example}."


def _is_standard(binding: Binding) -> bool:
    return is_cxx_runtime_symbol(binding.symbol)
