"""Different libraries under one name, of which the loader keeps the first."""

import contextlib
import difflib
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from coimport.errors import IncompleteError
from coimport.isolation.rewriting import Rewrite, with_library_renamed
from coimport.model.attempts import Attempt
from coimport.model.binaries import Binary
from coimport.model.faults import Damage, LackedExports
from coimport.model.findings import Finding, Severity
from coimport.model.libraries import file_name, is_system_library
from coimport.model.scenarios import Experiment, Scenario
from coimport.rules import stale_msvc_runtime
from coimport.rules.evidence.asked_by_name import displaced_in, handed_in, shared_name
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.rules.evidence.frames import culprit_at, faulting_stack, libraries_on
from coimport.rules.evidence.namesakes import Namesake, first_namesake, namesakes_in, steps_that_need
from coimport.rules.evidence.repaired_copies import is_repaired_copy
from coimport.rules.evidence.rule import Merge, Rule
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


class OtherLink(NamedTuple):
    """The handed copy uses another build of a library that the wheel also uses itself."""

    theirs: str
    ours: str

    def __str__(self) -> str:
        return f"which links to {self.theirs} in place of {self.ours}"


class Clash(NamedTuple):
    name: str
    user: Binary
    intended: Binary | None
    intruder: Binary
    lacking: tuple[str, ...]
    certain: bool
    other_link: OtherLink | None


def hazards(process: Process) -> Iterator[Finding]:
    # Two builds of one framework clash in dozens of libraries. That is one cause, named after the most used.
    by_owners = defaultdict(list)
    for name in sorted(_contested(process), key=lambda name: -len(process.users[name])):
        if clash := _worst_clash(process, name):
            by_owners[frozenset(owners([clash.intruder, clash.intended or clash.user]))].append(clash)
    for clashes in by_owners.values():
        worst = max(clashes, key=lambda clash: (clash.certain, bool(clash.lacking), bool(clash.other_link)))
        yield _finding(worst, more=len(clashes) - 1)


def links(process: Process) -> Iterator[tuple[str, str]]:
    # Equal copies count too: they become one library, with one set of globals.
    for name in _contested(process):
        holders = owners(process.copies[name])
        yield from itertools.combinations(holders, 2)
        if len(holders) == 1 and holders[0] not in process.with_modules:
            continue  # a wheel of bare libraries is there to be linked to
        for user, holder in itertools.product(owners(process.users[name]), holders):
            if holder not in process.required_by(user):
                yield user, holder


def _contested(process: Process) -> Iterator[str]:
    for name, copies in process.copies.items():
        if name in process.users and not _is_ruled_elsewhere(name) and len(owners([*copies, *process.users[name]])) > 1:
            yield name


def _is_ruled_elsewhere(name: str) -> bool:
    return bool(_SETTLED.fullmatch(name) or stale_msvc_runtime.RUNTIME_NAME.fullmatch(name))


def _worst_clash(process: Process, name: str) -> Clash | None:
    clashes = []
    for clash in _clashes(process, name):
        clashes.append(clash)
        if clash.certain and len(clashes) > _ENOUGH_EXAMPLES:
            break
    return max(clashes, key=lambda clash: (clash.certain, len(clash.lacking), bool(clash.other_link)), default=None)


def _clashes(process: Process, name: str) -> Iterator[Clash]:
    wishes = [(user, process.intended(user, name)) for user in process.users[name]]
    kinds = _kinds_of_copy(process, name, asked_for={id(intended) for _, intended in wishes})
    for user, intended in wishes:
        for kind in kinds:
            intruder = next((copy for copy in kind if _intrudes(copy, user, intended)), None)
            if intruder is None:
                continue
            lacking = _lacking(process, user, name, intended, intruder)
            other_link = _other_link(process, intended, intruder)
            if lacking or other_link or (intended and not _HASHED.search(name) and _differ(intended, intruder)):
                in_use = process.is_loaded(user) and process.is_loaded(intruder) and name not in user.delay_loaded
                yield Clash(name, user, intended, intruder, lacking, bool(lacking) and in_use, other_link)


def _kinds_of_copy(process: Process, name: str, asked_for: set[int]) -> list[list[Binary]]:
    """Group the distinct copies by their tables. Those with equal tables lack the same symbols."""
    # A library without a soname answers to a name only once something has asked for it by that name.
    copies = [copy for copy in process.copies[name] if not copy.nameless or id(copy) in asked_for]
    copies.sort(key=lambda copy: (not process.is_loaded(copy), copy.name != name))
    distinct = [same[0] for same in grouped(copies, lambda copy: [copy.digest or id(copy)]).values()]
    return list(grouped(distinct, lambda copy: [(copy.symbols.exports, copy.symbols.versions)]).values())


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
    if more:
        message += f", and {count(more, 'more name')} likewise"
    return Finding(
        RULE.name,
        Severity.ERROR if clash.certain else Severity.WARNING,
        f"{message}. {_harm(clash)}",
        tuple(binary.culprit for binary in (intruder, intended, user) if binary),
        today="choose releases that bundle the same version, or use separate processes (not tried)",
        maintainers=_upstream_fix(name),
        reproduce=command("check", [binary for binary in (intruder, user, intended) if binary]),
    )


def _harm(clash: Clash) -> str:
    handed = f"can be handed {clash.intruder.distribution}'s copy"
    if clash.lacking:
        lacks = f"which lacks {count(len(clash.lacking), 'symbol')} that it needs, such as {demangle(clash.lacking[0])}"
        return f"The loader keeps one library per name, so {clash.user.name} {handed}, {lacks}."
    if clash.other_link:
        return f"The loader keeps one library per name, so {clash.user.distribution} {handed}, {clash.other_link}."
    return "Both get whichever loads first. No symbol is missing, but the copies may behave differently."


def in_imports(seen: Seen) -> Iterator[Finding]:
    """Warn of a handed copy that links to another build of a library that the wheel uses itself.

    Among hazards that have not bitten, this one is the surest: the wheel then uses two copies of one library.
    """
    distributions = {distribution.name: distribution for distribution in seen.inventory.distributions}
    loaded = Process(seen.process.platform, list(seen.loaded), distributions)
    for name in _contested(loaded):
        clash = _worst_clash(loaded, name)
        if clash and clash.other_link:
            yield _finding(clash, more=0)
            return


def notices(_scenario: Scenario, seen: Seen) -> Iterator[Attempt]:
    """Find a release's binary that was handed another wheel's copy of a library. It runs code that nobody tested."""
    (attempt,) = seen.attempts
    if not seen.release or not any(binary.distribution not in seen.release for binary in seen.loaded):
        return
    steps = steps_that_need(seen)
    for namesake in namesakes_in(seen):
        own, copy = namesake.own, seen.binaries.get(namesake.handed)
        if not (own and copy) or own.distribution not in seen.release or namesake.user.path not in steps:
            continue
        if _is_ruled_elsewhere(namesake.name):
            continue
        if not namesake.lacking and is_repaired_copy(seen, own, copy):
            continue
        step = steps[namesake.user.path]
        words = f"{namesake.user.name} is handed {copy.distribution}'s {copy.name}, and not its own"
        yield attempt.failing(Damage(RULE.name, own.path, words), step.phase, step.module, namesake.user.path)
    for own, copy, name, step in itertools.chain(handed_in(seen), displaced_in(seen)):
        if not _is_ruled_elsewhere(name) and not is_repaired_copy(seen, own, copy):
            words = f"{own.distribution} asks for its {own.name} by name, but here {copy.distribution}'s has the name"
            yield attempt.failing(Damage(RULE.name, own.path, words), step.phase, step.module, own.path)


def explain(case: Case) -> Iterator[Cause]:
    namesakes = [*_asked_for_by_name(case), *namesakes_in(case)]
    namesakes.sort(key=lambda namesake: (not _is_named_in_error(case, namesake), not namesake.lacking))
    causes: dict[str, Cause] = {}
    for namesake in namesakes:
        # The C++ runtime on Windows has a rule of its own.
        if namesake.name not in causes and not stale_msvc_runtime.RUNTIME_NAME.fullmatch(namesake.name):
            causes[namesake.name] = _cause(case, namesake)
    yield from sorted(causes.values(), key=lambda cause: (not cause.is_certain, not cause.is_likely))


def _asked_for_by_name(case: Case) -> Iterator[Namesake]:
    """No link shows which binary asked, so the library stands for it."""
    how = case.attempt.how
    if isinstance(how, Damage) and how.rule == RULE.name and how.file == case.attempt.extension:
        own = case.binaries[how.file]
        for asked, handed, name, _ in handed_in(replace(case, release=frozenset([own.distribution]))):
            if asked is own:
                yield Namesake(own, name, own, handed.path, ())
        if copy := first_namesake(case, own):
            yield Namesake(own, shared_name(own, copy), own, copy.path, ())


def _is_named_in_error(case: Case, namesake: Namesake) -> bool:
    """Say whether the loader has named a symbol that only the handed copy lacks."""
    attempt = case.attempt
    if isinstance(attempt.how, Damage):
        return attempt.how.rule == RULE.name and bool(namesake.own and namesake.own.path == attempt.how.file)
    if isinstance(attempt.how, LackedExports):
        return attempt.how.library.lower() == namesake.name.lower()
    words = set(re.findall(r"[\w.@?$]*\w", attempt.error.message if attempt.error else ""))
    return any(symbol.rpartition(" ")[2] in words for symbol in namesake.lacking)


def _cause(case: Case, namesake: Namesake) -> Cause:
    user, own, lacking = namesake.user, namesake.own, namesake.lacking
    winner, copy = culprit_at(namesake.handed, case.inventory), case.binaries.get(namesake.handed)
    name = file_name(namesake.handed) if file_name(namesake.handed).lower() == namesake.name else namesake.name
    if own and copy:
        message = f"{pair(copy, own)} each bundle a different {name}"
        culprits = (winner, own.culprit)
    else:
        bundler = own.culprit if own else winner
        message = f"{bundler.distribution} bundles a {name} that differs from the system's"
        culprits = (bundler, user.culprit)

    whose = f"{winner.distribution}'s" if copy else "the system's"
    mechanism = f"The loader keeps one library per name, so {user.distribution} is handed {whose} copy"
    other_link = _other_link(case.process, own, copy)
    if lacking:
        example = demangle(min(lacking, key=len))
        mechanism += f", which lacks {len(lacking)} of the symbols that it needs, such as {example}"
    elif other_link:
        mechanism += f", {other_link}"

    renamable = [library for library in (own, copy) if library and not is_system_library(library.path)]
    if own and (own is user or own.path in case.attempt.ctypes_loads):  # its code spells the name
        renamable = [library for library in renamable if library is not own]
    repairs = tuple(functools.partial(_renamed, case, library) for library in renamable)
    return Cause(
        RULE.name,
        message,
        culprits,
        f"{mechanism}.",
        f"pin versions that bundle the same {name}, or use them in separate processes",
        _upstream_fix(name),
        experiments=functools.partial(_experiments, name, renamable, repairs),
        is_certain=_is_named_in_error(case, namesake),
        is_likely=bool(lacking or other_link) or namesake.handed in libraries_on(faulting_stack(case.attempt)),
        hazard=message,
        repairs=repairs,
    )


def _renamed(case: Case, library: Binary) -> Rewrite:
    name = library.library_name or library.name
    own = [binary for binary in case.inventory.binaries if binary.distribution == library.distribution]
    others = [user for user in case.process.users.get(name, ()) if case.process.intended(user, name) in own]
    return with_library_renamed(library, [*own, *others], case.read)


def _experiments(name: str, libraries: list[Binary], repairs: tuple[Callable[[], Rewrite], ...]) -> list[Experiment]:
    for library, repair in zip(libraries, repairs, strict=True):
        with contextlib.suppress(IncompleteError):  # such as a signed binary
            rewrite, title = repair(), f"with {library.distribution}'s {name} under another name"
            return [Experiment(title, files=tuple(rewrite.files.items()), removed=rewrite.removed)]
    return []


def _other_link(process: Process, own: Binary | None, copy: Binary | None) -> OtherLink | None:
    if not own or not copy:
        return None
    only_theirs = sorted(set(copy.needed) - set(own.needed))
    if not only_theirs:
        return None
    for name in sorted(set(own.needed) - set(copy.needed)):
        is_used_directly = any(
            user.module and user.distribution == own.distribution for user in process.users.get(name, ())
        )
        if is_used_directly and process.intended(own, name):
            return OtherLink(difflib.get_close_matches(name, only_theirs, n=1, cutoff=0)[0], name)
    return None


def _upstream_fix(name: str) -> str:
    if _HASHED.search(name):
        return (
            "a date, or the hash of the library before it was patched, can be the same in both wheels. "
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
    notices=notices,
    explain=explain,
    rank=90,
    hazard_rank=10,
    merge=Merge.ANY_CULPRIT_IN_COMMON,
)
