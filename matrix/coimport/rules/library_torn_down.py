"""A destructor that uses a library which has already been torn down."""

from collections.abc import Iterator

from coimport.model.attempts import Attempt, Phase, Sign, Status
from coimport.model.faults import Access, Misuse
from coimport.model.libraries import file_name, is_system_library
from coimport.probe.instruments import teardown_guard
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprit_at, culprits_at, destructor_owner, faulting_stack, libraries_on
from coimport.rules.evidence.hooks import entrances, load_first
from coimport.rules.evidence.rule import Rule, Stage

_NAME = "library-torn-down"
_END_ABRUPTLY = "end the program with os._exit() once its work is saved"
_RELEASE_EARLY = "release the object from an atexit handler or Py_AtExit, while the library still works, or leak it"
_SILENT = "Without coimport the process may exit 0, and crash only now and then."
_VERBS = {Access.READ: "reads", Access.WRITE: "writes to", Access.FREE: "frees"}


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    if attempt.status is not Status.CRASH or not (attempt.phase is Phase.UNLOAD or case.scenario.unload):
        return
    guarded = _under_the_guard(case)
    if isinstance(guarded.how, Misuse):
        cause = _seen_by_the_guard(case, guarded.how, _user(guarded))
    else:
        cause = _seen_on_the_stack(case)
    if cause:
        yield cause


def _under_the_guard(case: Case) -> Attempt:
    """Return the failure as the guard saw it. A user's own run had none, so that takes one more run."""
    if isinstance(case.attempt.how, Misuse) or teardown_guard.INSTRUMENT.reading(case.attempt):
        return case.attempt
    # Not the trace, under which the guard has been seen to miss the fault.
    guarded = case.watch(teardown_guard.INSTRUMENT.name) if case.watch else case.attempt
    is_same_fault = _user(case.attempt) in (None, _user(guarded)) or case.attempt.sign is Sign.DAMAGED_HEAP
    return guarded if is_same_fault else case.attempt


def _seen_by_the_guard(case: Case, misuse: Misuse, user: str | None) -> Cause | None:
    user = user or misuse.freer
    freer = misuse.freer or user
    if not user:
        return None
    action = f"a destructor in {file_name(user)} {_VERBS[misuse.access]} memory"
    if freer != user:
        message = f"{action} that {file_name(freer)} freed when it was torn down"
        return _between_libraries(case, message, user, freer, is_certain=True)
    if misuse.access is Access.FREE:  # `wrong-heap-free` says that better
        return None
    return Cause(
        _NAME,
        f"{action} that its own destructors have already freed",
        culprits_at([user], case.inventory),
        f"Globals are destroyed in the reverse of the order in which they were made. {_SILENT}",
        _END_ABRUPTLY,
        "make the global that is used before the one that uses it, or leak it",
        is_certain=True,
    )


def _seen_on_the_stack(case: Case) -> Cause | None:
    """Explain a crash that touched no freed block: the library was unmapped, or its destructors reset a global."""
    user = _user(case.attempt)
    if user is None:
        return None
    gone = _torn_down(case, user)
    on_stack = _wheels_libraries_on_stack(case.attempt)
    called = [path for path in on_stack if path != user and path in gone]
    suspects = _loaded_on_demand(case, user)
    if case.attempt.sign is not Sign.WILD_CALL:
        suspects = [path for path in suspects if path in gone]
    if not called and not suspects:
        return None
    library = called[0] if called else suspects[-1]
    message = f"a destructor in {file_name(user)} uses {file_name(library)}, which has already been torn down"
    # A call that only passes through a library which is torn down proves nothing.
    return _between_libraries(case, message, user, library, is_certain=on_stack[:1] == [library])


def _between_libraries(case: Case, message: str, user: str, library: str, *, is_certain: bool) -> Cause:
    mechanism = (
        "Teardown runs in the reverse of the order of loading. A library that is loaded on demand, or a global that "
        "is made on first use, therefore goes first, while older globals still point into it."
    )
    if isinstance(case.attempt.how, Misuse):
        mechanism += f" {_SILENT}"
    modules = entrances(culprit_at(user, case.inventory).distribution, case.inventory)
    return Cause(
        _NAME,
        message,
        culprits_at([user, library], case.inventory),
        mechanism,
        _END_ABRUPTLY,
        _RELEASE_EARLY,
        experiments=lambda: [load_first(f"with {file_name(library)} loaded first", modules, library)],
        is_certain=is_certain,
        is_likely=True,
        hazard=f"{file_name(library)} is loaded on demand, and so is torn down before {file_name(user)}",
    )


def _user(attempt: Attempt) -> str | None:
    """Find the library whose destructor was running. In the loader's finalizers, only the stack shows it."""
    if owner := destructor_owner(attempt):
        return owner
    on_stack = _wheels_libraries_on_stack(attempt)
    return on_stack[-1] if on_stack else None


def _wheels_libraries_on_stack(attempt: Attempt) -> list[str]:
    return [path for path in libraries_on(faulting_stack(attempt)) if not is_system_library(path)]


def _torn_down(case: Case, user: str) -> set[str]:
    gone = {moment.library for moment in case.attempt.timeline if moment.library and not moment.died}
    if case.scenario.unload:
        gone.add(case.scenario.unload)
    if not destructor_owner(case.attempt):  # the loader's finalizers leave no mark on the timeline
        gone.update(_loaded_on_demand(case, user))
    return gone


def _loaded_on_demand(case: Case, user: str) -> list[str]:
    """List the plain libraries of the user's distribution that came in after it, and that nothing links to."""
    order = [binary.path for binary in case.loaded]
    if user not in order:
        return []
    linked: set[str] = set()
    for binary in case.loaded:
        linked.update(binary.needed)
    found = []
    for binary in case.loaded[order.index(user) + 1 :]:
        is_linked = (binary.library_name or binary.name) in linked
        if binary.distribution == case.binaries[user].distribution and not binary.module and not is_linked:
            found.append(binary.path)
    return found


RULE = Rule(
    _NAME,
    summary="A destructor uses a library that has already been torn down",
    mechanism="Teardown runs in the reverse of the order of loading. A library that a module loads on demand, "
    "with `dlopen` or `LoadLibrary`, therefore goes first, while the module's globals still point into it. Such a "
    "process often exits 0, so the teardown guard stops it at the first read or write of a block that a destructor "
    "has freed. The first culprit is the file whose destructor was running, and the second is the one that freed the "
    "block. A call that touches nothing freed is harmless, and passes.",
    example="In PySide6 6.4.0.1 a destructor in `libQt6Core` uses a table that `libshiboken6` has freed, which "
    "crashes about 1 run in 20 (pyqtgraph/pyqtgraph#2520). The fixtures `destructor-order` and `onnxruntime-env` have "
    "the same shape.",
    today="Release the objects before the script ends, or end with `os._exit()` once the work is saved.",
    maintainers="Release the object from `atexit` or `Py_AtExit`, while the library still works, or leak it.",
    explain=explain,
    stage=Stage.MECHANISM,
    rank=50,
)
