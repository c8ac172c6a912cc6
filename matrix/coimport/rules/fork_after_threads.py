"""A forked child that counts on threads which stayed behind in its parent."""

import functools
from collections.abc import Iterator

from coimport.model.attempts import Attempt, Status
from coimport.model.findings import Culprit
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_at, faulting_stack, libraries_on, name, places_of
from coimport.rules.evidence.hooks import at_start
from coimport.rules.evidence.rule import Rule, Stage

_SPAWN_WORKERS = '''\
def spawn_workers():
    """Starts multiprocessing's workers as new processes, even where the program asks for a fork."""
    from multiprocessing import context

    context.ForkProcess._Popen = staticmethod(context.SpawnProcess._Popen)
    context.ForkContext._name = context.ForkProcess._start_method = "spawn"'''

_SKIP_DESTRUCTORS = '''\
def skip_destructors_in_children():
    """Ends each forked child with its own exit code, and without destroying what its parent made."""
    import atexit
    import ctypes
    import gc
    import io
    import os

    def leak_everything():
        objects = gc.get_objects()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object([objects, gc.get_referents(*objects)]))
        for file in objects:
            if type(file) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                try:
                    file.flush()
                except (OSError, ValueError):
                    pass
        libc = ctypes.CDLL(None)
        if hasattr(libc, "on_exit"):  # this runs before any static destructor
            libc.on_exit(libc._exit, None)

    def in_child():
        atexit._clear()
        atexit.register(leak_everything)

    os.register_at_fork(after_in_child=in_child)'''


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    if not attempt.is_forked_from_threads:
        return
    if pool := _awaited_pool(attempt):
        culprits = culprits_at([pool, *libraries_on(faulting_stack(attempt))], case.inventory)
        message = (
            f"the process forks after {name(culprits[0])} has started its thread pool, and the child waits for ever"
        )
        yield _cause(case, message, culprits, is_certain=True)
        return
    places = places_of(attempt, case.inventory)
    if places and any(binary.distribution == places[0].distribution for binary in case.loaded):
        how = {Status.CRASH: "crashes", Status.HANG: "hangs"}.get(attempt.status, "fails")
        doing = "destroys" if case.at_shutdown else "uses"
        message = (
            f"a forked child {how} in {name(places[0])}, as it {doing} what it inherited from a parent with threads"
        )
        yield _cause(case, message, places, is_certain=False)


def _awaited_pool(attempt: Attempt) -> str | None:
    """Find the library that the child's only thread waits in, and whose other threads are seen in the parent."""
    pools = set()
    for stack in attempt.parent_stacks:
        if not stack.is_main:
            pools.update(libraries_on(stack))
    waiting = faulting_stack(attempt)
    for frame in waiting.frames if waiting else ():
        if frame.library in pools:
            return frame.library
    return None


def _cause(case: Case, message: str, culprits: tuple[Culprit, ...], *, is_certain: bool) -> Cause:
    return Cause(
        RULE.name,
        message,
        culprits,
        "A fork copies only the thread that calls it. The child's copy of the library still counts on the others.",
        'start workers with multiprocessing\'s "spawn" or "forkserver" method, or fork before any parallel work',
        "reset the pool in the child with pthread_atfork, or use a runtime that does",
        experiments=functools.partial(_experiments, case),
        is_certain=is_certain,
        is_likely=True,
    )


def _experiments(case: Case) -> list[Experiment]:
    files = case.attempt.python_files
    if any(path.endswith("multiprocessing/popen_fork.py") for path in files) or case.attempt.status is Status.EXCEPTION:
        return [at_start("with workers started by spawn in place of fork", _SPAWN_WORKERS)]
    if case.at_shutdown or not files:
        return [at_start("with forked children skipping their parent's destructors", _SKIP_DESTRUCTORS)]
    return []


RULE = Rule(
    "fork-after-threads",
    summary="A forked child counts on threads that stayed behind in its parent",
    mechanism="A fork copies only the calling thread. A library that had started a pool hands work to threads that the "
    "child does not have, or joins them as the child exits. For a hang, coimport takes the stacks of both processes: "
    "the child's one thread waits in the library whose threads are in the parent. Otherwise it names this cause if "
    "starting workers with `spawn`, or ending the child without its parent's destructors, cures the failure.",
    example="xgboost-cpu 2.1.4 hangs in GNU's OpenMP runtime if the parent trained before the fork "
    "(dmlc/xgboost#6898).",
    today="Start workers with multiprocessing's `spawn` or `forkserver` method, or fork before any parallel work. "
    "End a child of `os.fork` with `os._exit`. `--fix` writes a module that does what helped.",
    maintainers="Reset the pool in the child with `pthread_atfork`, or use a runtime that does.",
    explain=explain,
    stage=Stage.MECHANISM,
    rank=10,
)
