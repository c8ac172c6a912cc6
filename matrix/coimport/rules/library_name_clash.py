"""Different libraries under one name, of which the loader keeps the first."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from coimport.model.binaries import Binary
from coimport.model.findings import Finding, Severity
from coimport.model.libraries import file_name
from coimport.rules import stale_msvc_runtime
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import SYSTEM, culprit_at, culprits_of, faulting_stack
from coimport.rules.evidence.namesakes import lacking_after_swap, swaps_in
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wording import command, listed
from coimport.scan.metadata import same_bytes
from coimport.scan.process import Process, grouped, owners
from coimport.scan.symbols import lacking_symbols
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


def hazards(process: Process) -> Iterator[Finding]:
    """Two builds of one framework clash in dozens of libraries. That is one cause, named after the most used."""
    by_owners = defaultdict(list)
    for name in sorted(_contested(process), key=lambda name: -len(process.users[name])):
        if clash := _worst_clash(process, name):
            by_owners[frozenset(owners([clash.intruder, clash.intended or clash.user]))].append(clash)
    for clashes in by_owners.values():
        yield _finding(max(clashes, key=lambda clash: (clash.certain, bool(clash.lacking))), len(clashes) - 1)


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
    return max(clashes, key=lambda clash: (clash.certain, len(clash.lacking)), default=None)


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
            if lacking or (intended and not _HASHED.search(name) and _differ(intended, intruder)):
                in_use = process.is_loaded(user) and process.is_loaded(intruder) and name not in user.delay_loaded
                yield Clash(name, user, intended, intruder, lacking, bool(lacking) and in_use)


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
            f"which lacks {count(len(clash.lacking), 'symbol')} that it needs, such as {clash.lacking[0]}."
        )
    else:
        message += "Both get whichever loads first. No needed symbol is lacking, but the copies may behave differently."
    return Finding(
        "library-name-clash",
        Severity.ERROR if clash.certain else Severity.WARNING,
        message,
        tuple(each.culprit for each in (intruder, intended, user) if each),
        today="choose releases that bundle the same version, or use separate processes; "
        "`coimport check` tells whether one import order works",
        maintainers="give the bundled copy a unique name (auditwheel, delvewheel and delocate do)",
        reproduce=command("check", [each for each in (intruder, user, intended) if each]),
    )


def explain(case: Case) -> Cause | None:
    causes = [_cause(case, *swap) for swap in swaps_in(case)]
    return next((cause for cause in causes if cause.proven), causes[0] if causes else None)


def _cause(case: Case, module: str, own: str, handed: str) -> Cause:
    winner, loser = culprit_at(handed, case.inventory), culprit_at(own, case.inventory)
    lacking, stack = lacking_after_swap(case, module, own, handed), faulting_stack(case.attempt)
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
    explain=explain,
)
