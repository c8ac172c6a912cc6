from collections.abc import Iterator

from coimport.diagnose.case import Case, Cause
from coimport.diagnose.frames import SYSTEM, culprit_at, culprits_of, faulting_stack
from coimport.model.libraries import file_name
from coimport.scan.metadata import same_bytes
from coimport.scan.symbols import lacking_symbols


def explain(case: Case) -> Cause | None:
    causes = [_cause(case, *swap) for swap in _swaps(case)]
    return next((cause for cause in causes if cause.proven), causes[0] if causes else None)


def _swaps(case: Case) -> Iterator[tuple[str, str, str]]:
    """A module, the library that it loads when alone, and the namesake that it was handed here."""
    present = {_name(case, path): path for path in reversed(case.attempt.loaded)}
    for module in sorted(case.alone, key=lambda module: module != case.attempt.module):
        for own in case.alone[module].loaded:
            handed = present.get(_name(case, own))
            if handed and own not in case.attempt.loaded and not _interchangeable(case, own, handed):
                yield module, own, handed


def _name(case: Case, path: str) -> str:
    binary = case.binaries.get(path)
    return ((binary and binary.library_name) or file_name(path)).lower()


def _interchangeable(case: Case, own: str, handed: str) -> bool:
    first, second = case.binaries.get(own), case.binaries.get(handed)
    if not first or not second:
        return not first and not second
    return bool(first.module) or bool(same_bytes(first.digest, second.digest))


def _cause(case: Case, module: str, own: str, handed: str) -> Cause:
    winner, loser = culprit_at(handed, case.inventory), culprit_at(own, case.inventory)
    lacking, stack = _lacking(case, module, own, handed), faulting_stack(case.attempt)
    name = file_name(handed)
    if SYSTEM in (winner.distribution, loser.distribution):
        bundler = loser if winner.distribution == SYSTEM else winner
        message = f"{bundler.distribution} bundles a {name} that differs from the system's"
        culprits = (bundler, *culprits_of(case.attempt, case.inventory)[:1])
    else:
        message = f"{winner.distribution} and {loser.distribution} each bundle a different {name}"
        culprits = (winner, loser)
    whose = "the system's" if winner.distribution == SYSTEM else f"{winner.distribution}'s"
    example = min(sorted(lacking), key=len, default="")[:80]
    needs = f", which lacks {len(lacking)} of the symbols that it needs, such as {example}" if lacking else ""
    on_stack = any(frame.library == handed for frame in (stack.frames if stack else ()))
    return Cause(
        "library-name-clash",
        message,
        culprits,
        f"The loader keeps one library per name, so {module} is handed {whose} copy{needs}.",
        f"pin versions that bundle the same {name}, or use them in separate processes",
        "give the bundled copy a unique name (auditwheel, delvewheel and delocate do)",
        proven=bool(lacking) or on_stack or name.lower() in case.attempt.detail.lower(),
    )


def _lacking(case: Case, module: str, own: str, handed: str) -> set[str]:
    intended, copy = case.binaries.get(own), case.binaries.get(handed)
    if not copy:
        return set()
    library = copy.library_name or copy.name
    loaded = [case.binaries[path] for path in case.alone[module].loaded if path in case.binaries]
    users = [binary for binary in loaded if library in binary.needed]
    return {name for user in users for name in lacking_symbols(user, library, copy, intended=intended, others=loaded)}
