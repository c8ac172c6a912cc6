"""A package that works only if its first import is on the main thread."""

import functools
from collections.abc import Iterator

from coimport.model.attempts import Status, Step
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import name, places_of
from coimport.rules.evidence.rule import Rule

_ON_A_THREAD = """\
import os, threading, time

thread = threading.Thread(target=__import__, args=[{module!a}])
thread.start()
thread.join()
while os.path.exists(f"/proc/self/task/{{thread.native_id}}"):  # join returns before the thread's destructors run
    time.sleep(0.001)"""


def explain(case: Case) -> Iterator[Cause]:
    places = places_of(case.attempt, case.inventory)
    for step in case.attempt.steps:
        natives = _natives(case, step)
        if step.on_main_thread or not natives:
            continue
        owners = {case.binaries[path].distribution for path in natives}
        inside = [place for place in places if place.distribution in owners]
        if not inside and case.attempt.status is Status.EXCEPTION:
            continue  # an error of the program's own
        culprit = inside[0] if inside else case.binaries[natives[0]].culprit
        yield Cause(
            RULE.name,
            f"{name(culprit)} fails when {step.module} is first imported on a thread other than the main thread",
            (culprit,),
            "Its start-up depends on the thread that runs it. Importing it just as early on another thread, which "
            "then ends, still fails.",
            f"import {step.module} on the main thread, before any other thread does",
            "keep no state of the loading thread for the whole process",
            experiments=functools.partial(_on_the_main_thread, step.module),
            # An early import also changes the order of the packages, which could be what helps.
            control=Experiment(
                f"with {step.module} imported first, on a thread that ends", _ON_A_THREAD.format(module=step.module)
            ),
            is_likely=bool(inside),
        )


def _natives(case: Case, step: Step) -> list[str]:
    return [path for path in step.loaded if path in case.binaries]


def _on_the_main_thread(module: str) -> list[Experiment]:
    return [Experiment(f"with {module} imported first, on the main thread", f"__import__({module!a})")]


RULE = Rule(
    "imported-on-a-thread",
    summary="A package fails when its first import is not on the main thread",
    mechanism="A library's start-up runs once, on whichever thread imports it first. If it keeps something of that "
    "thread, such as its allocator's state, that is gone when the thread ends. coimport names this cause if an early "
    "import on the main thread cures the failure, and an equally early import on another thread does not.",
    example="pyarrow 25.0.0 crashes in its allocator, on the next thread that uses it (apache/arrow#50471).",
    today="Import the package on the main thread, at the start of the program. `--fix` writes a module that does.",
    maintainers="Keep no state of the loading thread for the whole process.",
    explain=explain,
    rank=130,
)
