from coimport.diagnose.case import Case, Cause
from coimport.diagnose.frames import culprits_of, name
from coimport.model.scenarios import Phase, Status


def explain(case: Case) -> Cause | None:
    if not case.at_shutdown or case.attempt.status is not Status.HANG:
        return None
    culprits = culprits_of(case.attempt, case.inventory)
    when = "a static destructor" if case.attempt.phase is Phase.UNLOAD else "clean-up code"
    return Cause(
        "deadlock-at-exit",
        f"the script ends, but the process does not: {when} in {name(culprits[0])} is still waiting at the deadline",
        culprits,
        "What it waits for, a lock or a thread, can no longer answer. If this exit is only slow, raise --timeout.",
        "end the program with os._exit() once its work is saved",
        "release the resource before the interpreter ends, and never wait in a static destructor or in DllMain",
    )
