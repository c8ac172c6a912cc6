"""A forked child that waits for a thread pool which stayed behind in its parent."""

from collections.abc import Iterator

from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_at, faulting_stack, libraries_on, name
from coimport.rules.evidence.rule import Rule


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    pools = {path for stack in attempt.parent_stacks if not stack.is_main for path in libraries_on(stack)}
    frames = (stack.frames if (stack := faulting_stack(attempt)) else ()) if attempt.is_forked_from_threads else ()
    waits_in = libraries_on(faulting_stack(attempt))
    # The child's only thread waits inside a library, whose other threads are seen in the parent.
    if pool := next((frame.library for frame in frames if frame.library in waits_in and frame.library in pools), None):
        culprits = culprits_at([pool, *waits_in], case.inventory)
        yield Cause(
            RULE.name,
            f"the process forks after {name(culprits[0])} has started its thread pool, and the child waits for ever",
            culprits,
            "A fork copies only the thread that calls it. The child's copy of the library still counts on the others.",
            'start workers with multiprocessing\'s "spawn" or "forkserver" method, or fork before any parallel work',
            "reset the pool in the child with pthread_atfork, or use a runtime that does",
            is_certain=True,
        )


RULE = Rule(
    "fork-after-threads",
    summary="A forked child waits for a thread pool that stayed behind in its parent",
    mechanism="A fork copies only the calling thread. A library that had started a pool hands work to threads that the "
    "child does not have. coimport takes the stacks of both processes: the child's one thread waits in the library "
    "whose threads are in the parent.",
    example="xgboost-cpu 2.1.4 hangs in GNU's OpenMP runtime if the parent trained before the fork "
    "(dmlc/xgboost#6898).",
    today="Start workers with multiprocessing's `spawn` or `forkserver` method, or fork before any parallel work.",
    maintainers="Reset the pool in the child with `pthread_atfork`, or use a runtime that does.",
    explain=explain,
)
