"""Libraries that the loader handed to a binary in place of the one that it came with, because they share a name."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coimport.model.attempts import Step
from coimport.model.binaries import Binary
from coimport.model.libraries import file_name, is_runtime
from coimport.model.targets import Platform
from coimport.rules.evidence.case import Seen
from coimport.rules.evidence.frames import distribution_of_module
from coimport.scan.metadata import same_bytes
from coimport.scan.symbols import lacking_symbols
from coimport.support.searching import holds

_LOADERS_CACHE = Path("/etc/ld.so.cache")


@dataclass(frozen=True)
class Namesake:
    user: Binary
    name: str
    own: Binary | None  # None if the user counts on the system's
    handed: str  # its path
    lacking: tuple[str, ...]


@dataclass(frozen=True)
class Opening:
    """A `dlopen` that the recorder saw, of a name that a loaded library has."""

    asker: Binary
    name: str
    own: Binary  # which the asker came with
    copy: Binary


def namesakes_in(case: Seen) -> Iterator[Namesake]:
    attempt = case.attempts[0]
    loaded = set(attempt.loaded)
    closed = set(attempt.ever_loaded) - loaded
    first_by_name: dict[str, str] = {}
    for path in attempt.loaded:
        for name in _names(case, path):
            first_by_name.setdefault(name, path)
    for user in _users(case):
        for name in user.needed:
            handed = first_by_name.get(file_name(name).lower())
            if not handed:
                continue
            own = case.process.intended(user, name)
            if own and own.path in loaded and not _is_passed_over(case, user, name, own, handed):
                continue
            if own and own.path in closed and user.path in closed:  # they came and went together
                continue
            if namesake := _namesake(case, user, name, own, handed):
                yield namesake


def steps_that_need(case: Seen) -> dict[str, Step]:
    """Map each binary in use to its step. An equal copy may stand in for one, and bring other libraries with it."""
    steps: dict[str, Step] = {}
    for step in case.attempts[0].steps:
        for path in step.ever_loaded:
            steps.setdefault(path, step)
    for step in case.attempts[0].steps:
        roots = [case.binaries[path] for path in step.ever_loaded if path in case.binaries]
        for binary in case.process.closure([*roots, *_asked_for_in(case, step)]):
            steps.setdefault(binary.path, step)
    return steps


def _asked_for_in(case: Seen, step: Step) -> list[Binary]:
    """List the bundled libraries that a `dlopen` by name meant, where it got an equal copy."""
    return [call.own for call in opened_by_name(case, step) if same_bytes(call.own.digest, call.copy.digest)]


def opened_by_name(seen: Seen, step: Step) -> Iterator[Opening]:
    for asker_path, copy_path, name in step.handed:
        asker, copy = seen.binaries.get(asker_path), seen.binaries.get(copy_path)
        if asker and copy and (own := seen.process.intended(asker, name)):
            yield Opening(asker, name, own, copy)


def answers_by_its_soname(copy: Binary, name: str) -> bool:
    """Only then does a library that was loaded by its path answer to a name, and only on glibc."""
    is_musl = any(needed.startswith("libc.musl") for needed in copy.needed)
    return not copy.nameless and not is_musl and copy.library_name == name


def first_namesake(case: Seen, own: Binary) -> Binary | None:
    """Find the loaded library that answers to the name of `own`, if it is another wheel's and differs."""
    for path in case.attempts[0].loaded:
        if _names(case, path) & _names(case, own.path):
            copy = case.binaries.get(path)
            if copy and copy.distribution != own.distribution and not same_bytes(own.digest, copy.digest):
                return copy
            break
    return None


def _is_passed_over(case: Seen, user: Binary, name: str, own: Binary, handed: str) -> bool:
    """Say whether `user` is bound to the copy that came first, though its own was then loaded by its path."""
    copy, is_global = case.binaries.get(handed), case.attempts[0].ctypes_loads
    if not copy or name in user.delay_loaded or own.path not in is_global:
        return False
    if user.platform is not Platform.LINUX:
        return user.platform is Platform.WINDOWS
    if handed in is_global and not answers_by_its_soname(copy, name):
        return False
    # Symbols are looked up in the global libraries first, whichever copy the link leads to.
    return not is_global[own.path] or is_global.get(handed, False)


def _users(case: Seen) -> list[Binary]:
    """List the binaries that may have asked the loader for a library."""
    attempt = case.attempts[0]
    failed = [case.binaries[path] for path in attempt.failed_loads if path in case.binaries]
    users = list(case.process.closure([*failed, *reversed(case.loaded)]))
    users += [case.binaries[path] for path in attempt.ever_loaded if path in case.binaries]
    for step in attempt.steps:
        users += case.process.closure(_asked_for_in(case, step))
    # A library that failed to load is in no list, so all of the failing import's own are looked at.
    failing = distribution_of_module(attempt.module or "", case.inventory)
    users += [binary for binary in case.inventory.binaries if binary.distribution == failing and not binary.module]
    return list(dict.fromkeys(users))


def _namesake(case: Seen, user: Binary, name: str, own: Binary | None, handed: str) -> Namesake | None:
    """Describe the library that `user` was handed, unless it is as good as the one that was meant."""
    copy = case.binaries.get(handed)
    if not copy:  # it is the system's
        return Namesake(user, name, own, handed, ()) if own else None
    if copy.distribution == user.distribution:
        return None
    if own and same_bytes(own.digest, copy.digest):
        return None
    if not own and copy.distribution in case.process.required_by(user.distribution):
        return None
    lacking = lacking_symbols(user, name, copy, intended=own, others=case.process.closure([user]))
    if own or lacking or (not is_runtime(handed) and _system_may_have(user, name)):
        return Namesake(user, name, own, handed, lacking)
    return None


def _system_may_have(user: Binary, name: str) -> bool:
    """Ask the loader's cache. Without a copy of the system's, a wheel's library has taken nothing's place."""
    if user.platform is not Platform.LINUX or not _LOADERS_CACHE.exists():
        return True
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    if any(folder and Path(folder, name).exists() for folder in folders):
        return True
    return holds(_LOADERS_CACHE, re.compile(rb"/%b\0" % re.escape(os.fsencode(name))))


def _names(case: Seen, path: str) -> set[str]:
    """On Linux, a library that was asked for by the name of its file answers to that too, whatever its soname."""
    binary = case.binaries.get(path)
    names = {file_name((binary and binary.library_name) or path).lower()}
    if binary and binary.platform is Platform.LINUX:
        names.add(binary.name.lower())
    return names
