"""Libraries that the loader handed to a module in place of its own, because they share a name."""

from collections.abc import Iterator

from coimport.model.libraries import file_name
from coimport.rules.evidence.case import Case
from coimport.scan.metadata import same_bytes
from coimport.scan.symbols import lacking_symbols


def swaps_in(case: Case) -> Iterator[tuple[str, str, str]]:
    """A module, the library that it loads when alone, and the namesake that it was handed here."""
    present = {_name(case, path): path for path in reversed(case.attempt.loaded)}
    for module in sorted(case.alone, key=lambda module: module != case.attempt.module):
        for own in case.alone[module].loaded:
            handed = present.get(_name(case, own))
            if handed and own not in case.attempt.loaded and not _interchangeable(case, own, handed):
                yield module, own, handed


def lacking_after_swap(case: Case, module: str, own: str, handed: str) -> set[str]:
    intended, copy = case.binaries.get(own), case.binaries.get(handed)
    if not copy:
        return set()
    library = copy.library_name or copy.name
    loaded = [case.binaries[path] for path in case.alone[module].loaded if path in case.binaries]
    users = [binary for binary in loaded if library in binary.needed]
    return {name for user in users for name in lacking_symbols(user, library, copy, intended=intended, others=loaded)}


def _name(case: Case, path: str) -> str:
    binary = case.binaries.get(path)
    return ((binary and binary.library_name) or file_name(path)).lower()


def _interchangeable(case: Case, own: str, handed: str) -> bool:
    first, second = case.binaries.get(own), case.binaries.get(handed)
    if not first or not second:
        return not first and not second
    return bool(first.module) or bool(same_bytes(first.digest, second.digest))
