from collections.abc import Iterator

from coimport.model.scenarios import Status
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_at, culprits_of, faulting_stack, libraries_on, name
from coimport.rules.evidence.rule import Rule


def explain(case: Case) -> Iterator[Cause]:
    attempt, stack = case.attempt, faulting_stack(case.attempt)
    if not case.at_shutdown:
        return
    if attempt.status is Status.CRASH and stack and not stack.is_main:
        culprits = culprits_of(attempt, case.inventory)
        stopped = any(frame.symbol == "pthread_exit" for frame in stack.frames)
        message = f"a thread is still running in {name(culprits[0])} while the process shuts down"
        mechanism = (
            "A thread that asks for the GIL during finalization is ended on the spot, and that unwinds through C++ "
            "frames which do not allow it."
            if stopped
            else "The main thread tears down what the other thread is still using."
        )
    elif attempt.status is Status.HANG and len(attempt.timeline) == 1:
        busy = [path for other in attempt.stacks if not other.is_main for path in libraries_on(other)[-1:]]
        culprits = culprits_at([*busy, *attempt.python_files[:1]], case.inventory)
        if not case.scenario.command:
            culprits = (*culprits_of(attempt, case.inventory), *culprits)
        message = "a thread that is not a daemon never ends, so the interpreter never starts to shut down"
        mechanism = "Python joins every such thread before it runs the atexit handlers."
    else:
        return
    yield Cause(
        "thread-running-at-exit",
        message,
        culprits,
        mechanism,
        "stop the work and join its threads before the script ends",
        "stop and join the library's threads from an atexit handler, and take no GIL once finalization has begun",
        is_certain=True,
    )


RULE = Rule(
    "thread-running-at-exit",
    summary="A thread is still running while the process shuts down",
    mechanism="Python ends a thread that asks for the GIL during finalization, which aborts if that unwinds "
    "through a `noexcept` frame. A native thread can also be using what the main thread destroys. A "
    "thread that is not a daemon, and never ends, stops shutdown from starting. These faults are often "
    "rare: use `--repeat`.",
    example="pyarrow 21.0.0 sometimes aborts after reading Parquet from a Python file object (apache/arrow#33975).",
    today="Stop the work and join its threads before the script ends.",
    maintainers="Stop and join the library's threads from an `atexit` handler, and take no GIL once finalization "
    "has begun.",
    explain=explain,
)
