"""A crash in the teardown that native code starts, by calling exit() while Python is still running."""

from collections.abc import Iterator

from coimport.model.attempts import Status
from coimport.model.libraries import is_runtime
from coimport.probe.instruments.calls import calls_in
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprit_at, name, places_of
from coimport.rules.evidence.rule import Rule, Stage


def explain(case: Case) -> Iterator[Cause]:
    if case.attempt.status is not Status.CRASH or case.at_shutdown or not case.loaded:
        return
    places = places_of(case.attempt, case.inventory)
    for ending in calls_in(case.traced).exits:
        if not (ending.then_crashed and places and places[:1] == places_of(case.traced, case.inventory)[:1]):
            continue
        culprits, who = [places[0]], "the program"  # through ctypes or the like
        if not is_runtime(ending.library):
            caller = culprit_at(ending.library, case.inventory)
            culprits.append(caller)
            who = name(caller)
        yield Cause(
            RULE.name,
            f"{name(places[0])} crashes in the teardown that {who} starts with exit({ending.code}), "
            "before Python is finalized",
            tuple(dict.fromkeys(culprits)),
            "exit() runs the static destructors at once. Python's own clean-up, which they count on, has not run, and "
            "its threads are still at work.",
            f"avoid what makes {who} call exit(), or end with sys.exit()",
            "keep nothing that needs Python in a C++ global, and never call exit() from a library",
            is_certain=True,
        )
        return


RULE = Rule(
    "exit-without-finalizing",
    summary="Native code calls exit() while Python is running, and the teardown crashes",
    mechanism="A library or a host program that calls `exit()` skips Python's finalization, and goes straight to the "
    "static destructors. One that counts on `atexit` handlers having run, or on holding the GIL, then crashes. On "
    "Linux, coimport runs the failure again to see who calls `exit()`. The first culprit is the file that crashes, "
    "and the second is the caller.",
    example="duckdb 1.4.1 releases the GIL in its default connection's destructor (duckdb/duckdb-python#531).",
    today="Avoid what makes the library exit, or end with `sys.exit()`.",
    maintainers="Keep nothing that needs Python in a C++ global, and never call `exit()` from a library.",
    explain=explain,
    stage=Stage.MECHANISM,
    rank=70,
)
