"""Different libraries under one name, of which the loader keeps the first."""

import contextlib
import difflib
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from coimport.errors import IncompleteError
from coimport.isolation.rewriting import Rewrite, with_library_renamed
from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.model.libraries import file_name, is_system_library
from coimport.model.scenarios import Experiment, Sign
from coimport.rules import stale_msvc_runtime
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.rules.evidence.frames import culprit_at, faulting_stack, libraries_on
from coimport.rules.evidence.namesakes import Namesake, namesakes_in
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.sharing import pair
from coimport.rules.evidence.wording import command, listed
from coimport.scan.metadata import same_bytes
from coimport.scan.process import Process, grouped, owners
from coimport.scan.symbols import lacking_symbols
from coimport.support.symbols import demangle
from coimport.support.words import count

# A repair tool names a copy after the hash of the original, and then patches it.
_HASHED = re.compile(r"[-_][0-9a-f]{8,}[-.]")
# The interpreter has loaded these, or Windows resolves them itself, before any wheel has a say.
_SETTLED = re.compile(r"(?:vcruntime140(?:_1)?|ucrtbase|api-ms-win-.*|python3\d*t?)\.dll")
_ENOUGH_EXAMPLES = 200


class Clash(NamedTuple):
    name: str
    user: Binary
    intended: Binary | None
    intruder: Binary
    lacking: tuple[str, ...]
    certain: bool
    other_link: str


def hazards(process: Process) -> Iterator[Finding]:
    """Two builds of one framework clash in dozens of libraries. That is one cause, named after the most used."""
    by_owners = defaultdict(list)
    for name in sorted(_contested(process), key=lambda name: -len(process.users[name])):
        if clash := _worst_clash(process, name):
            by_owners[frozenset(owners([clash.intruder, clash.intended or clash.user]))].append(clash)
    for clashes in by_owners.values():
        yield _finding(
            max(clashes, key=lambda clash: (clash.certain, bool(clash.lacking), bool(clash.other_link))),
            len(clashes) - 1,
        )


def links(process: Process) -> Iterator[tuple[str, str]]:
    """Equal copies count too: they become one library, with one set of globals."""
    for name in _contested(process):
        holders = owners(process.copies[name])
        yield from itertools.combinations(holders, 2)
        if len(holders) == 1 and holders[0] not in process.with_modules:
            continue  # a wheel of bare libraries is there to be linked to
        for user in owners(process.users[name]):
            yield from ((user, holder) for holder in holders if holder not in process.required_by(user))


def _contested(process: Process) -> Iterator[str]:
    for name, copies in process.copies.items():
        ruled_elsewhere = _SETTLED.fullmatch(name) or stale_msvc_runtime.RUNTIME_NAME.fullmatch(name)
        if name in process.users and not ruled_elsewhere and len(owners([*copies, *process.users[name]])) > 1:
            yield name


def _worst_clash(process: Process, name: str) -> Clash | None:
    clashes = []
    for clash in _clashes(process, name):
        clashes.append(clash)
        if clash.certain and len(clashes) > _ENOUGH_EXAMPLES:
            break
    return max(clashes, key=lambda clash: (clash.certain, len(clash.lacking), bool(clash.other_link)), default=None)


def _clashes(process: Process, name: str) -> Iterator[Clash]:
    wishes = [(user, process.intended(user, name)) for user in process.users[name]]
    # A library without a soname answers to a name only once something has asked for it by that name.
    asked_for = {id(intended) for _, intended in wishes}
    copies = [copy for copy in process.copies[name] if not copy.nameless or id(copy) in asked_for]
    copies.sort(key=lambda copy: (not process.is_loaded(copy), copy.name != name))
    distinct = (same[0] for same in grouped(copies, lambda copy: [copy.digest or id(copy)]).values())
    # Copies with equal tables lack the same symbols, so one of each kind is enough.
    kinds = grouped(distinct, lambda copy: [(copy.symbols.exports, copy.symbols.versions)]).values()
    for user, intended in wishes:
        for kind in kinds:
            intruder = next((copy for copy in kind if _intrudes(copy, user, intended)), None)
            if intruder is None:
                continue
            lacking = _lacking(process, user, name, intended, intruder)
            other_link = _other_link(process, intended, intruder) if intended else ""
            if lacking or other_link or (intended and not _HASHED.search(name) and _differ(intended, intruder)):
                in_use = process.is_loaded(user) and process.is_loaded(intruder) and name not in user.delay_loaded
                yield Clash(name, user, intended, intruder, lacking, bool(lacking) and in_use, other_link)


def _intrudes(copy: Binary, user: Binary, intended: Binary | None) -> bool:
    if copy.distribution == user.distribution:
        return False
    if intended is None:
        return True
    equal = same_bytes(copy.digest, intended.digest)
    # Two files at one path are a collision: only one of them is ever installed.
    return copy.distribution != intended.distribution and copy.path != intended.path and not equal


def _differ(one: Binary, other: Binary) -> bool:
    return same_bytes(one.digest, other.digest) is False or one.symbols != other.symbols


def _lacking(process: Process, user: Binary, name: str, intended: Binary | None, intruder: Binary) -> tuple[str, ...]:
    if not lacking_symbols(user, name, intruder, intended=intended):
        return ()
    others = process.closure([user, intruder])
    lacking = lacking_symbols(user, name, intruder, intended=intended, others=others)
    # What its own copy lacks as well is no fault of the intruder's.
    anyway = set(lacking_symbols(user, name, intended)) if intended else set()
    return tuple(symbol for symbol in lacking if symbol not in anyway)


def _finding(clash: Clash, more: int) -> Finding:
    user, intended, intruder = clash.user, clash.intended, clash.intruder
    name = intruder.name if intruder.name.lower() == clash.name else clash.name
    if intended:
        message = f"{listed(owners([intruder, intended]))} each bundle a different {name}"
    else:
        message = f"{intruder.distribution} bundles its own {name}, which {user.distribution} expects from the system"
    message += f", and {count(more, 'more name')} likewise. " if more else ". "
    if clash.lacking:
        message += (
            f"The loader keeps one library per name, so {user.name} can be handed {intruder.distribution}'s copy, "
            f"which lacks {count(len(clash.lacking), 'symbol')} that it needs, such as {demangle(clash.lacking[0])}."
        )
    elif clash.other_link:
        message += f"The loader keeps one library per name, so {user.distribution} can be handed "
        message += f"{intruder.distribution}'s copy{clash.other_link}."
    else:
        message += "Both get whichever loads first. No symbol is missing, but the copies may behave differently."
    return Finding(
        "library-name-clash",
        Severity.ERROR if clash.certain else Severity.WARNING,
        message,
        tuple(each.culprit for each in (intruder, intended, user) if each),
        today="choose releases that bundle the same version, or use separate processes (not tried)",
        maintainers=_upstream_fix(name),
        reproduce=command("check", [each for each in (intruder, user, intended) if each]),
    )


def in_imports(seen: Seen) -> Iterator[Finding]:
    """Among hazards that have not bitten, this one is the surest: the wheel then uses two copies of one library."""
    loaded = Process(
        seen.process.platform, list(seen.loaded), {each.name: each for each in seen.inventory.distributions}
    )
    clashes = (_worst_clash(loaded, name) for name in _contested(loaded))
    yield from [_finding(clash, 0) for clash in clashes if clash and clash.other_link][:1]


def explain(case: Case) -> Iterator[Cause]:
    # The C++ runtime on Windows has a rule of its own.
    found = [each for each in namesakes_in(case) if not stale_msvc_runtime.RUNTIME_NAME.fullmatch(each.name)]
    found.sort(key=lambda each: (not _is_named_in_error(case, each), not each.lacking))
    causes = [_cause(case, each) for each in {each.name: each for each in reversed(found)}.values()][::-1]
    yield from sorted(causes, key=lambda cause: (not cause.is_certain, not cause.is_likely))


def _is_named_in_error(case: Case, namesake: Namesake) -> bool:
    """The loader has said that a symbol is lacking, which only the handed copy lacks."""
    attempt = case.attempt
    if attempt.sign is Sign.MISSING_EXPORT:
        return attempt.lacking_library.lower() == namesake.name.lower()
    words = set(re.findall(r"[\w.@?$]*\w", attempt.detail))
    return any(symbol.rpartition(" ")[2] in words for symbol in namesake.lacking)


def _cause(case: Case, namesake: Namesake) -> Cause:
    user, own, lacking = namesake.user, namesake.own, namesake.lacking
    winner, copy = culprit_at(namesake.handed, case.inventory), case.binaries.get(namesake.handed)
    name = file_name(namesake.handed) if file_name(namesake.handed).lower() == namesake.name else namesake.name
    if own and copy:
        message, culprits = f"{pair(copy, own)} each bundle a different {name}", (winner, own.culprit)
    else:
        bundler = own.culprit if own else winner
        message, culprits = (
            f"{bundler.distribution} bundles a {name} that differs from the system's",
            (bundler, user.culprit),
        )
    other_link = _other_link(case.process, own, copy) if own and copy else ""
    example = demangle(min(lacking, key=len)) if lacking else ""
    harm = f", which lacks {len(lacking)} of the symbols that it needs, such as {example}" if lacking else ""
    stack = faulting_stack(case.attempt)
    renamable = [each for each in (own, copy) if each and not is_system_library(each.path)]
    repairs = tuple(functools.partial(_renamed, case, each) for each in renamable)
    whose = f"{winner.distribution}'s" if copy else "the system's"
    return Cause(
        RULE.name,
        message,
        culprits,
        f"The loader keeps one library per name, so {user.distribution} is handed {whose} copy{harm or other_link}.",
        f"pin versions that bundle the same {name}, or use them in separate processes",
        _upstream_fix(name),
        experiments=functools.partial(_experiments, name, renamable, repairs),
        is_certain=_is_named_in_error(case, namesake),
        is_likely=bool(lacking or other_link) or namesake.handed in libraries_on(stack),
        hazard=message,
        repairs=repairs,
    )


def _renamed(case: Case, library: Binary) -> Rewrite:
    name = library.library_name or library.name
    users = [each for each in case.process.users.get(name, ()) if case.process.intended(each, name)]
    own = [each for each in case.inventory.binaries if each.distribution == library.distribution]
    others = [each for each in users if (meant := case.process.intended(each, name)) and meant in own]
    return with_library_renamed(library, [*own, *others], case.read)


def _experiments(name: str, libraries: list[Binary], repairs: tuple[Callable[[], Rewrite], ...]) -> list[Experiment]:
    for library, repair in zip(libraries, repairs, strict=True):
        with contextlib.suppress(IncompleteError):  # such as a signed binary
            rewrite, title = repair(), f"with {library.distribution}'s {name} under another name"
            return [Experiment(title, files=tuple(rewrite.files.items()), removed=rewrite.removed)]
    return []


def _other_link(process: Process, own: Binary, copy: Binary) -> str:
    """Says how the copies differ, if the handed one uses another build of a library that the wheel also uses itself."""
    for name in sorted(set(own.needed) - set(copy.needed)):
        users = (each for each in process.users.get(name, ()) if each.module and each.distribution == own.distribution)
        others = difflib.get_close_matches(name, sorted(set(copy.needed) - set(own.needed)), 1, 0)
        if others and process.intended(own, name) and any(users):
            return f", which links to {others[0]} in place of {name}"
    return ""


def _upstream_fix(name: str) -> str:
    if _HASHED.search(name):
        return (
            "the hash in this name is that of the library before it was patched, so it is the same in both wheels. "
            "Give the copy a name that is the project's own"
        )
    return "give the bundled copy a unique name (auditwheel, delvewheel and delocate do)"


RULE = Rule(
    "library-name-clash",
    summary="Distributions bundle different libraries under one name",
    mechanism="The loader keeps one library per soname, DLL name or install name. Whoever asks second gets the "
    "copy that is already loaded. If that copy lacks a needed symbol the import fails; if it only "
    "behaves differently, nothing says so.",
    example="ortools 9.14 and highspy 1.15.1 each bundle `libhighs.so.1`. The second import fails with an "
    "undefined symbol.",
    today="Choose releases that bundle the same version, import the newer copy's package first, or use separate "
    "processes.",
    maintainers="Give the bundled copy a unique name. auditwheel, delvewheel and delocate do.",
    hazards=hazards,
    links=links,
    in_imports=in_imports,
    explain=explain,
)
