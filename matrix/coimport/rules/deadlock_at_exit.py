"""A process that goes on waiting after its script has ended."""

from collections.abc import Iterator

from coimport.model.attempts import Phase, Status
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_of, name
from coimport.rules.evidence.rule import Rule, Stage


def explain(case: Case) -> Iterator[Cause]:
    if not case.at_shutdown or case.attempt.status is not Status.HANG:
        return
    if case.attempt.is_interrupted and not case.attempt.is_stuck:
        return
    culprits = culprits_of(case.attempt, case.inventory)
    when = "a static destructor" if case.attempt.phase is Phase.UNLOAD else "clean-up code"
    yield Cause(
        "deadlock-at-exit",
        f"the script ends, but the process does not: {when} in {name(culprits[0])} is still waiting",
        culprits,
        "What it waits for, a lock or a thread, can no longer answer."
        + ("" if case.attempt.is_stuck else " If this exit is only slow, raise --timeout."),
        "end the program with os._exit() once its work is saved",
        "release the resource before the interpreter ends, and never wait in a static destructor or in DllMain",
        is_certain=True,
    )


RULE = Rule(
    "deadlock-at-exit",
    summary="The script ends and the process does not",
    mechanism="Clean-up code waits for a lock or a thread that can no longer answer. coimport takes each "
    "thread's stack at the deadline, and then kills the process. An exit that is only slow passes if "
    "it ends within `--timeout`.",
    example="With no GPU adapter, onnxruntime-webgpu 1.24.0.dev20251031004 waits on a mutex in a static "
    "destructor. 1.25.0 does not.",
    today="End with `os._exit()` once the work is saved.",
    maintainers="Release the resource before the interpreter ends. Never wait in a static destructor or in `DllMain`.",
    explain=explain,
    stage=Stage.MECHANISM,
    rank=30,
)
