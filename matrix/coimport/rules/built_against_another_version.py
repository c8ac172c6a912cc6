"""A native module that was compiled against another version of a package than the one that is installed."""

import re
from collections.abc import Iterator

from coimport.model.attempts import Status
from coimport.model.binaries import Binary
from coimport.model.faults import LackedExports
from coimport.model.findings import Culprit
from coimport.probe.instruments import bindings, type_sizes
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import (
    culprit_for_module,
    distribution_of_module,
    faulting_stack,
    libraries_on,
    name,
)
from coimport.rules.evidence.loader_errors import Lack, lack_in
from coimport.rules.evidence.rule import Rule
from coimport.scan.symbols import has_name, is_cxx_runtime_symbol
from coimport.support.searching import holds
from coimport.support.symbols import demangle

# The checks of Cython and of CPython's capsules. Each captures a dotted name in the provider.
_REFUSALS = (
    r"([\w.]+) (?:size changed, may indicate binary incompatibility|has the wrong size, try recompiling)",
    r"([\w.]+) does not export expected C (?:function|variable)",
    r"C (?:function|variable) ([\w.]+) has wrong signature",
    r'PyCapsule_Import "([\w.]+)" is not valid',
    r"module '([\w.]+)' has no attribute '(?:__pyx_capi__|\w*_C_?API\w*)'",
)
# A check of the provider's or the user's own, which names the provider somewhere in its line.
_OWN_CHECK = re.compile(
    r"(?:compiled|built) (?:against|with|for) .*version|\b(?:ABI|API) v(?:ersion|\d).*\b(?:but|expected)\b"
    r"|version mismatch",
    re.IGNORECASE,
)
_FAILED_TO_IMPORT = re.compile(r"([\w.]+) failed to import")
_CHECKS_SIZES = re.compile(rb"size changed, may indicate")
_FAMILY = re.compile(r"_Z(?:T[VIS])?NK?(\d+)|([A-Za-z0-9]+_)")


def explain(case: Case) -> Iterator[Cause]:
    if case.attempt.status is Status.EXCEPTION:
        yield from _refused(case)
        yield from _lacks_a_symbol(case)
    elif isinstance(case.attempt.how, LackedExports):
        yield from _lacks_an_export(case, case.attempt.how)
    elif case.attempt.status is Status.CRASH:
        yield from _uses_a_type_that_grew(case)


def _refused(case: Case) -> Iterator[Cause]:
    """Read a check that ended the module's start-up."""
    user = case.binaries.get(case.attempt.extension or "")
    if not user:
        return
    error = str(case.attempt.failed_loads.get(user.path, ""))
    for pattern in _REFUSALS:
        if (refusal := re.search(pattern, error)) and (provider := _provider(case, user, refusal[1])):
            yield _cause(user, provider, f"Its own check says so: {error}.", is_certain=True)
            return
    # An API's import macro prints the reason, and then raises an error that has none.
    printed = case.attempt.output.splitlines() if _FAILED_TO_IMPORT.search(error) else []
    for line in (error, *printed):
        if _OWN_CHECK.search(line) and (provider := _provider_named_in(case, user, line)):
            yield _cause(user, provider, f"Its own check says so: {line.strip().rstrip('.')}.", is_certain=True)
            return


def _provider_named_in(case: Case, user: Binary, line: str) -> Culprit | None:
    words = re.findall(r"\w+", line.lower())
    for module in (*case.attempt.origins, *(binary.module or "" for binary in case.loaded)):
        if module.rpartition(".")[2].lower() in words and (provider := _provider(case, user, module)):
            return provider
    return None


def _provider(case: Case, user: Binary, dotted: str) -> Culprit | None:
    """Find the file of another distribution that holds the module, or the type or function, of this name."""
    while dotted:
        if owner := distribution_of_module(dotted, case.inventory):
            return None if owner == user.distribution else culprit_for_module(dotted, case.attempt, case.inventory)
        dotted = dotted.rpartition(".")[0]
    return None


def _lacks_a_symbol(case: Case) -> Iterator[Cause]:
    """Read the loader's error, where the symbol is of a library that another distribution provides."""
    for opened, error in case.attempt.failed_loads.items():
        lack = lack_in(case, opened, error.message)
        user = case.binaries.get(lack.user.file) if lack else None
        if not (lack and user):
            continue
        is_fatal = opened == case.attempt.extension
        is_in_its_import = distribution_of_module(case.attempt.module or "", case.inventory) == user.distribution
        provider = _library_that_should_have(case, user, lack) if is_fatal or is_in_its_import else None
        if provider and provider.distribution != user.distribution:
            evidence = f"It needs {lack.words}, which this version of {provider.name} does not have."
            yield _cause(user, provider.culprit, evidence, is_certain=is_fatal)


def _lacks_an_export(case: Case, lacked: LackedExports) -> Iterator[Cause]:
    """Do the same for Windows, where each import names its DLL."""
    user = case.binaries.get(case.attempt.extension or "")
    provider = case.process.intended(user, lacked.library.lower()) if user else None
    if user and provider in case.loaded and provider and provider.distribution != user.distribution:
        evidence = f"It needs {demangle(lacked.symbols[0])}, which this version of {provider.name} does not have."
        yield _cause(user, provider.culprit, evidence, is_certain=True)


def _library_that_should_have(case: Case, user: Binary, lack: Lack) -> Binary | None:
    linked = case.process.closure([user])[1:]
    if lack.version:
        is_meant = case.binaries.get(lack.library) in linked
        return case.binaries[lack.library] if is_meant else None
    is_installed = any(lack.is_met_by(binary.symbols) for binary in case.inventory.binaries)
    for library, symbols in user.symbols.imports.items():
        if library and has_name(symbols, lack.symbol):  # a symbol with a version names its library
            provider = case.process.intended(user, library)
            # If the loader did take that library, the symbol has moved to another version.
            return provider if provider and (not is_installed or _was_bound_to(case, user, provider)) else None
    if is_installed:
        return None  # the right library was not the one that got loaded
    linked += [binary for binary in case.loaded if binary.library_name in user.needed]
    return _nearest_of_kin(lack.symbol, linked)


def _was_bound_to(case: Case, user: Binary, provider: Binary) -> bool:
    if provider.distribution == user.distribution:
        return False  # which saves a run
    bound = bindings.INSTRUMENT.reading(case.traced) or ()
    return any(binding.user == user.path and binding.provider == provider.path for binding in bound)


def _nearest_of_kin(symbol: str, libraries: list[Binary]) -> Binary | None:
    """Find the library that exports the most symbols of the same namespace or prefix."""
    family = _family_of(symbol)
    if not family or is_cxx_runtime_symbol(symbol):
        return None
    relatives = {library: f"\n{library.symbols.exports}".count(f"\n{family}") for library in libraries}
    nearest = max(relatives, key=relatives.__getitem__, default=None)
    return nearest if nearest and relatives[nearest] else None


def _family_of(symbol: str) -> str:
    """Return the start of a symbol that is its outermost C++ namespace, or its C prefix."""
    found = _FAMILY.match(symbol)
    if not found:
        return ""
    if found[2]:
        return found[2]
    return f"_ZN{found[1]}{symbol[found.end() : found.end() + int(found[1])]}"


def _uses_a_type_that_grew(case: Case) -> Iterator[Cause]:
    """Find a type that grew. Cython only warns of that, since it is harmless unless the user adds fields after it."""
    on_stack = [case.binaries[path] for path in libraries_on(faulting_stack(case.attempt)) if path in case.binaries]
    crashed_in = {binary.distribution for binary in on_stack[:1]}
    has_two_packages = len({binary.distribution for binary in case.loaded}) > 1
    if not (has_two_packages and any(holds(case.locate(binary.path), _CHECKS_SIZES) for binary in on_stack)):
        return  # which saves a run
    for grown in sorted(type_sizes.INSTRUMENT.reading(case.traced) or (), key=lambda grown: not grown.is_extended):
        user = case.binaries.get(grown.user)
        provider = _provider(case, user, grown.name) if user else None
        if not (user and provider and crashed_in & {user.distribution, provider.distribution}):
            continue
        evidence = f"It takes {grown.name} to be {grown.expected} bytes, and that is now {grown.actual}."
        if grown.is_extended:
            evidence += f" Its subclass puts fields of its own where {provider.distribution}'s new ones are."
        yield _cause(user, provider, evidence, is_certain=grown.is_extended)


def _cause(user: Binary, provider: Culprit, evidence: str, *, is_certain: bool) -> Cause:
    message = (
        f"{name(user.culprit)} was built against another version of {provider.distribution} than {provider.version}"
    )
    return Cause(
        RULE.name,
        message,
        (user.culprit, provider),
        evidence,
        f"pin versions of {user.distribution} and {provider.distribution} that agree, which `--fix` searches for",
        f"require the versions of {provider.distribution} that the wheel was built for",
        is_certain=is_certain,
        hazard=message,
    )


RULE = Rule(
    "built-against-another-version",
    summary="A module was built against another version of a package than the one that is installed",
    mechanism="A module that uses another package's C interface has that version's struct sizes, function tables and "
    "symbols compiled into it. coimport reads the check that refused it: Cython's, a capsule's, the package's own, or "
    "the loader's. Cython only warns of a type that grew. That is named as the cause if the module extends the type, "
    "so that their fields overlap, and the crash is in one of the two packages.",
    example="gevent 20.6.2 extends a 144-byte greenlet object, and in greenlet 0.4.17 that is 152 bytes "
    "(gevent/gevent#1678).",
    today="Pin versions that agree. `--fix` searches for the nearest.",
    maintainers="Require the versions that the wheel was built for.",
    explain=explain,
    rank=95,
)
