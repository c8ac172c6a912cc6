from collections.abc import Iterator

from coimport.model.libraries import file_name, is_system_library
from coimport.model.scenarios import Phase, Sign, Status
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprit_at, culprits_at, destructor_owner, faulting_stack, libraries_on
from coimport.rules.evidence.hooks import entrances, load_first
from coimport.rules.evidence.rule import Rule


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    if attempt.status is not Status.CRASH or not (attempt.phase is Phase.UNLOAD or case.scenario.unload):
        return
    on_stack = [path for path in libraries_on(faulting_stack(attempt)) if not is_system_library(path)]
    user = destructor_owner(attempt) or (on_stack[-1] if on_stack else None)
    if user is None:
        return
    torn_down = [moment.library for moment in attempt.timeline if moment.library and not moment.died]
    late = _loaded_on_demand(case, user)
    # The loader's finalizers leave no mark on the timeline, so there a late library counts as torn down.
    gone = [*torn_down, case.scenario.unload, *(() if destructor_owner(attempt) else late)]
    called = [path for path in on_stack if path != user and path in gone]
    suspects = [path for path in late if path in gone or attempt.sign is Sign.WILD_CALL]
    if not called and not suspects:
        return
    library = called[-1] if called else suspects[-1]
    modules = entrances(culprit_at(user, case.inventory).distribution, case.inventory)
    yield Cause(
        "library-torn-down",
        f"a destructor in {file_name(user)} uses {file_name(library)}, which has already been torn down",
        culprits_at([user, library], case.inventory),
        "Teardown runs in the reverse of the order of loading. A library that a module loads on demand therefore "
        "goes first, while the module's globals still point into it.",
        f"load {file_name(library)} before the module, or end the program with os._exit() once its work is saved",
        "release the object from an atexit handler, while the library still works, or leak it",
        experiments=lambda: [load_first(f"with {file_name(library)} loaded first", modules, library)],
        is_certain=bool(called),
        is_likely=True,
        hazard=f"{file_name(library)} is loaded on demand, and so is torn down before {file_name(user)}",
    )


def _loaded_on_demand(case: Case, user: str) -> list[str]:
    """Plain libraries of the user's distribution that came in after it, and that nothing links to."""
    order = [binary.path for binary in case.loaded]
    if user not in order:
        return []
    linked = {name for binary in case.loaded for name in binary.needed}
    later = case.loaded[order.index(user) + 1 :]
    return [
        binary.path
        for binary in later
        if binary.distribution == case.binaries[user].distribution
        and not binary.module
        and (binary.library_name or binary.name) not in linked
    ]


RULE = Rule(
    "library-torn-down",
    summary="A destructor uses a library that has already been torn down",
    mechanism="Teardown runs in the reverse of the order of loading. A library that a module loads on demand, "
    "with `dlopen` or `LoadLibrary`, therefore goes first, while the module's globals still point into "
    "it. The first culprit is the module whose destructor was running, and the second is the library.",
    example="ONNX Runtime's WebGPU provider crashed at exit in this way on Windows "
    "(microsoft/onnxruntime#23550). The fixture `destructor-order` has the same shape.",
    today="Release the objects before the script ends, or end with `os._exit()` once the work is saved.",
    maintainers="Release the object from an `atexit` handler, while the library still works, or leak it.",
    explain=explain,
)
