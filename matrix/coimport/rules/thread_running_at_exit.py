"""A thread that is still running while the process shuts down."""

from collections.abc import Iterator, Sequence

from coimport.model.attempts import Stack, Status
from coimport.model.faults import Misuse
from coimport.model.findings import Culprit
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import (
    SYSTEM,
    culprits_at,
    culprits_without_a_cause,
    faulting_stack,
    libraries_on,
    name,
    package_of,
    places_of,
)
from coimport.rules.evidence.rule import Rule, Stage


def explain(case: Case) -> Iterator[Cause]:
    attempt, stack = case.attempt, faulting_stack(case.attempt)
    if not case.at_shutdown:
        return
    if attempt.status is Status.CRASH and stack and not stack.is_main:
        yield _crashed(case, stack)
    elif attempt.status is Status.HANG and len(attempt.timeline) == 1:  # it got no further than joining threads
        yield _never_joined(case)


def _crashed(case: Case, stack: Stack) -> Cause:
    culprits = culprits_without_a_cause(case.attempt, case.inventory)
    message = f"a thread is still running in {name(culprits[0])} while the process shuts down"
    if any(frame.symbol == "pthread_exit" for frame in stack.frames):
        mechanism = (
            "A thread that asks for the GIL during finalization is ended on the spot, and that unwinds through native "
            "frames which do not allow it."
        )
        return _cause(message, culprits, mechanism)
    if isinstance(case.attempt.how, Misuse):
        culprits += culprits_at([case.attempt.how.freer], case.inventory)
    return _cause(message, culprits, "The main thread tears down what the other thread is still using.")


def _never_joined(case: Case) -> Cause:
    attempt = case.attempt
    files = []
    for stack in attempt.stacks:
        if not stack.is_main:
            files += libraries_on(stack)[-1:]  # the library that started the thread
    culprits = culprits_at(files or attempt.python_files[:1], case.inventory)
    mechanism = "Python joins every such thread before it runs the atexit handlers."
    if not case.scenario.command:
        culprits = (*places_of(attempt, case.inventory), *culprits)
        if all(culprit.distribution == SYSTEM for culprit in culprits):
            packages = [package_of(module, attempt, case.inventory) for module in reversed(case.scenario.order)]
            culprits = (*packages, *culprits)
            mechanism += " No stack shows which file started it."
        culprits = tuple(sorted(culprits, key=lambda culprit: culprit.distribution == SYSTEM))
    message = "a thread that is not a daemon never ends, so the interpreter never starts to shut down"
    return _cause(message, culprits, mechanism)


def _cause(message: str, culprits: Sequence[Culprit], mechanism: str) -> Cause:
    return Cause(
        "thread-running-at-exit",
        message,
        tuple(dict.fromkeys(culprits)),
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
    stage=Stage.MECHANISM,
    rank=20,
)
