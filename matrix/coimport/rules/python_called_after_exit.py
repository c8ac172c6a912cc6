"""A static destructor that calls Python after the interpreter is gone."""

from collections.abc import Iterator
from itertools import takewhile

from coimport.model.attempts import Phase, Status
from coimport.model.libraries import is_interpreter, is_runtime
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprit_at, culprits_of, destructor_owner, faulting_stack, name
from coimport.rules.evidence.rule import Rule, Stage


def explain(case: Case) -> Iterator[Cause]:
    attempt, stack = case.attempt, faulting_stack(case.attempt)
    if attempt.phase is not Phase.UNLOAD or attempt.status is not Status.CRASH or not stack or case.scenario.unload:
        return
    inner = list(takewhile(lambda frame: is_runtime(frame.library), stack.frames))
    if len(inner) == len(stack.frames):  # a tail call hid the caller; the last frames only started the process
        inner = inner[:-3] if destructor_owner(attempt) else []
    calls = [frame for frame in inner if is_interpreter(frame.library)]
    if not calls:
        return
    culprits = culprits_of(attempt, case.inventory)
    owner = name(culprit_at(destructor_owner(attempt) or culprits[0].file, case.inventory))
    through = f", through {name(culprits[0])}," if name(culprits[0]) != owner else ""
    yield Cause(
        "python-called-after-exit",
        f"a static destructor in {owner}{through} calls {calls[-1].symbol or 'Python'} after the interpreter is gone",
        culprits,
        "Static destructors run after finalization, when there is no GIL to take and no object to release.",
        "end the program with os._exit() once its work is saved",
        "keep no Python object in a C++ global; release it from an atexit handler, or leak it",
        is_certain=True,
    )


RULE = Rule(
    "python-called-after-exit",
    summary="A static destructor calls Python after the interpreter is gone",
    mechanism="Static destructors run after finalization, when there is no GIL to take and no object to release. "
    "`faulthandler` is off by then, so nothing is printed.",
    example="pyarrow 13.0.0, first imported from an `atexit` handler, takes the GIL in a destructor in "
    "`libarrow` (apache/arrow#38626).",
    today="End with `os._exit()` once the work is saved.",
    maintainers="Keep no Python object in a C++ global. Release it from an `atexit` handler, or leak it.",
    explain=explain,
    stage=Stage.MECHANISM,
    rank=40,
)
