"""Memory that is freed twice, or on a heap that does not own it."""

from collections.abc import Iterator

from coimport.model.attempts import Sign
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_of, name
from coimport.rules.evidence.rule import Rule, Stage


def explain(case: Case) -> Iterator[Cause]:
    if case.attempt.sign is not Sign.BAD_FREE:
        return
    culprits = culprits_of(case.attempt, case.inventory)
    today = "try another version"
    if case.at_shutdown:
        today = "end the program with os._exit() once its work is saved"
    yield Cause(
        "wrong-heap-free",
        f"{name(culprits[0])} frees memory that its heap does not own",
        culprits,
        "The block came from another allocator, or has been freed already.",
        today,
        "free memory once, in the library that allocated it",
        is_certain=True,
    )


RULE = Rule(
    "wrong-heap-free",
    summary="Memory is freed twice, or on a heap that does not own it",
    mechanism="On Windows each C runtime can have its own heap, and a block must go back to the one that it came "
    "from. Windows ends the process, and glibc aborts. Wine only logs it, so coimport reads that log. A heap that was "
    "overwritten is another fault, and is not given this name.",
    example="In coimport's tests, a destructor hands a block from `HeapCreate`'s heap to the C runtime's `free`.",
    today="Try another release. If it happens at exit, end with `os._exit()` once the work is saved.",
    maintainers="Free memory once, in the library that allocated it.",
    explain=explain,
    stage=Stage.MECHANISM,
    rank=60,
)
