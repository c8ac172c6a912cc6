"""Symbols that the loader bound into a wheel's library, for a user that never asked for that library."""

from collections import defaultdict

from coimport.model.binaries import Binary
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name
from coimport.model.targets import Platform
from coimport.probe.instruments import bindings
from coimport.probe.instruments.bindings import Binding
from coimport.rules.evidence.case import Case
from coimport.rules.evidence.frames import culprit_at, faulting_stack, libraries_on, name
from coimport.scan.process import owners
from coimport.scan.symbols import exports_cxx_runtime, is_cxx_runtime_symbol
from coimport.support.symbols import demangle
from coimport.support.words import count, some


def captures_in(case: Case) -> dict[Binary, list[Binding]]:
    """Group the captured symbols by the library that took them, likeliest first.

    The stack shows only the victim, so the loader is asked.
    """
    if case.process.platform is not Platform.LINUX or len(owners(case.loaded)) < 2:
        return {}
    found = _unasked_bindings(case)
    captors = []
    for provider, taken in found.items():
        # Every C++ library exports a few instances of standard templates, and any copy will do.
        if leaks_runtime(provider, taken) or not all(map(_is_standard, taken)):
            captors.append(provider)
    on_stack = libraries_on(faulting_stack(case.attempt))
    captors.sort(key=lambda provider: (provider.path not in on_stack, -len(found[provider])))
    return {provider: found[provider] for provider in captors}


def _unasked_bindings(case: Case) -> dict[Binary, list[Binding]]:
    """Group by provider the bindings whose user neither requires the provider's wheel nor links to its library."""
    found = defaultdict(list)
    linked: dict[str, set[str]] = {}
    for binding in bindings.INSTRUMENT.reading(case.traced) or ():
        provider, user = case.binaries.get(binding.provider), case.binaries.get(binding.user)
        if not provider:
            continue
        if user:
            if user.path not in linked:
                linked[user.path] = _linked_names(case, user)
            is_required = provider.distribution in case.process.required_by(user.distribution)
            if is_required or provider.library_name in linked[user.path]:
                continue
        found[provider].append(binding)
    return found


def _linked_names(case: Case, user: Binary) -> set[str]:
    names: set[str] = set()
    for binary in case.process.closure([user]):
        names.update(binary.needed)
    return names


def leaks_runtime(provider: Binary, taken: list[Binding]) -> bool:
    return exports_cxx_runtime(provider) and any(map(_is_standard, taken))


def parties(case: Case, provider: Binary) -> tuple[Culprit, ...]:
    victims = [victim for victim in case.victims if victim != provider.culprit]
    return provider.culprit, *victims[:1]


def users_of(case: Case, taken: list[Binding]) -> str:
    users = sorted({binding.user for binding in taken})
    return some((name(culprit_at(user, case.inventory)) for user in users), 3)


def what_was_bound(provider: Binary, taken: list[Binding]) -> str:
    symbols = sorted({binding.symbol for binding in taken}, key=lambda symbol: (len(symbol), symbol))
    number, example = count(len(symbols), "symbol"), demangle(symbols[0])
    return f"The loader bound {number} into {file_name(provider.path)}, such as {example}."


def _is_standard(binding: Binding) -> bool:
    return is_cxx_runtime_symbol(binding.symbol)
