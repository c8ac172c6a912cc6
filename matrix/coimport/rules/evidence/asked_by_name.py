"""Bundled libraries that nothing links to, but that running code asks the loader for by name, as `dlopen` can."""

from collections.abc import Iterator
from typing import NamedTuple

from coimport.model.attempts import Attempt, Phase, Step
from coimport.model.binaries import Binary
from coimport.rules.evidence.case import Seen
from coimport.rules.evidence.namesakes import Opening, answers_by_its_soname, first_namesake, opened_by_name
from coimport.scan.metadata import same_bytes


class Displaced(NamedTuple):
    own: Binary
    handed: Binary
    name: str
    step: Step


def handed_in(seen: Seen) -> Iterator[Displaced]:
    """Find each `dlopen` of the release's that the recorder saw get another wheel's copy. It needs no run alone."""
    (attempt,) = seen.attempts
    for step in attempt.steps:
        for call in opened_by_name(seen, step):
            asker, own, copy = call.asker, call.own, call.copy
            if asker.distribution not in seen.release:
                continue
            # A wheel may mean to use its dependency's copy. Only its run alone can tell.
            if copy.distribution in (asker.distribution, *seen.process.required_by(asker.distribution)):
                continue
            if own.distribution not in seen.release or own.distribution == copy.distribution:
                continue
            if not same_bytes(own.digest, copy.digest) and _got_the_copy(seen, call):
                yield Displaced(own, copy, call.name, step)


def _got_the_copy(seen: Seen, call: Opening) -> bool:
    """A library answers to the name of its file if a link asked for it so. Else only the absence of ours tells."""
    if answers_by_its_soname(call.copy, call.name) or call.own.path not in seen.attempts[0].ever_loaded:
        return True
    return any(call.name in user.needed and seen.process.intended(user, call.name) is call.copy for user in seen.loaded)


def displaced_in(seen: Seen) -> Iterator[Displaced]:
    """Find each library of the release that a step loads alone, but not here, where its name was already taken."""
    (attempt,) = seen.attempts
    loaded = attempt.ever_loaded
    for own in seen.process.binaries:
        if own.distribution not in seen.release or own.module or own.path in loaded:
            continue
        if not (copy := first_namesake(seen, own)):
            continue
        is_taken = False
        for step in attempt.steps:
            is_taken = is_taken or copy.path in step.loaded
            if is_taken and step.module not in attempt.skipped and _asks_for(seen, step, own):
                yield Displaced(own, copy, shared_name(own, copy), step)
                break


def shared_name(own: Binary, copy: Binary) -> str:
    return own.library_name if own.library_name and own.library_name in (copy.library_name, copy.name) else own.name


def _asks_for(seen: Seen, step: Step, own: Binary) -> bool:
    """Say whether this step loads the library alone, by its name, and no run alone does the step without it."""
    (attempt,) = seen.attempts
    does_ask = False
    for alone in seen.alone:
        # The calls of a test suite have no names, so its processes are matched by what they imported and ran.
        if not step.module and (alone.tests != attempt.tests or not set(alone.imports) <= set(attempt.imports)):
            continue
        for usual in alone.steps:
            if not _is_same_work(seen, step, usual):
                continue
            if own.path not in alone.ever_loaded:
                return False
            if own.path in usual.ever_loaded and not _is_loaded_otherwise(seen, alone, usual, own):
                does_ask = True
    return does_ask


def _is_same_work(seen: Seen, step: Step, usual: Step) -> bool:
    if step.phase is not usual.phase:
        return False
    if step.module == usual.module:
        return True
    # Tests may reach the same native modules through an import of another name.
    modules = {path for path in usual.loaded if path in seen.binaries and seen.binaries[path].module}
    return step.phase is Phase.IMPORT and bool(modules) and modules <= set(step.loaded)


def _is_loaded_otherwise(seen: Seen, alone: Attempt, step: Step, own: Binary) -> bool:
    """By its path, or through a link. If such a library is absent, it was not wanted, or the link shows the clash."""
    if own.path in alone.ctypes_loads:
        return True
    users = seen.process.users.get(own.library_name or own.name, ())
    return any(user.path in step.ever_loaded for user in users)
