"""Sorts faults by what they do to a program, and tells one fault from another. Pure."""

from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.faults import Damage, HiddenError, LostNames, Misuse, OtherException, Within
from coimport.model.libraries import is_system_library
from coimport.rules.evidence.frames import destructor_owner

Signature = tuple[object, ...]


def dies_at_shutdown(attempt: Attempt) -> bool:
    """Say whether the script did all of its work, and the process then crashed."""
    is_late = attempt.phase in (Phase.FINALIZE, Phase.UNLOAD)
    return is_late and attempt.status is Status.CRASH and attempt.within is Within.SCRIPT


def ends_nothing(attempt: Attempt) -> bool:
    """Say whether the script ran to its end in spite of this fault, so that the rest of the run can be judged."""
    if isinstance(attempt.how, OtherException):
        return attempt.how.uncaught is None
    if is_incident(attempt):
        return True
    return is_quiet(attempt) or dies_at_shutdown(attempt)


def is_quiet(attempt: Attempt) -> bool:
    """Say whether the program itself gave no sign of this fault."""
    return isinstance(attempt.how, HiddenError | LostNames | Damage)


def is_incident(attempt: Attempt) -> bool:
    return attempt.within is not Within.SCRIPT and attempt.status is not Status.HANG


def is_anonymous(attempt: Attempt) -> bool:
    """Say whether a thread or a handler raised with no package's code on its stack, as a built-in function does."""
    return is_incident(attempt) and attempt.status is Status.EXCEPTION and not _files_of_packages(attempt)


def signature(attempt: Attempt) -> Signature:
    """Return what tells one fault from another, whichever program it shows in."""
    if isinstance(attempt.how, Damage):
        return attempt.how.rule, attempt.how.file
    if isinstance(attempt.how, Misuse):  # which access trips the guard first depends on the heap's layout
        return attempt.within, attempt.how.freer, destructor_owner(attempt)
    if attempt.status is Status.EXCEPTION and is_incident(attempt):
        return attempt.within, _exception_type(attempt), attempt.python_files[:1], _files_of_packages(attempt)
    if attempt.status is Status.EXCEPTION:
        return attempt.within, _exception_type(attempt), attempt.extension or attempt.module
    frames = attempt.stacks[0].frames if attempt.stacks else ()
    frame = next((frame for frame in frames if not is_system_library(frame.library)), None)
    place = frame or attempt.extension or attempt.python_files[:1] or attempt.module
    how = None if attempt.status is Status.HANG else attempt.how
    return attempt.within, attempt.status, attempt.phase, how, place, destructor_owner(attempt)


def place_of(attempt: Attempt) -> Signature:
    """Return where a run failed. Damaged memory gives one fault many signatures, but they share that."""
    if attempt.phase in (Phase.IMPORT, Phase.EXERCISE):
        return attempt.within, attempt.phase, attempt.extension or attempt.module
    return attempt.within, destructor_owner(attempt)


def is_alike(attempt: Attempt, failure: Attempt) -> bool:
    """Compare loosely. Damaged memory can end a process in several ways, but an exception has a type and a place."""
    if failure.status is not Status.EXCEPTION or attempt.status is not Status.EXCEPTION:
        return attempt.status is failure.status
    same_place = attempt.module == failure.module or (failure.extension and attempt.extension == failure.extension)
    return _exception_type(attempt) == _exception_type(failure) and bool(same_place)


def _files_of_packages(attempt: Attempt) -> tuple[str, ...]:
    return tuple(file for file in attempt.python_files if not is_system_library(file) and not file.startswith("<"))


def _exception_type(attempt: Attempt) -> object:
    if isinstance(attempt.how, OtherException):
        return attempt.how.short_name
    return attempt.error.type if attempt.error else type(attempt.how)
