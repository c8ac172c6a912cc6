from coimport.diagnose.case import Case, Cause
from coimport.diagnose.frames import culprits_of, name
from coimport.model.scenarios import Sign


def explain(case: Case) -> Cause | None:
    if case.attempt.sign is not Sign.BAD_FREE:
        return None
    culprits = culprits_of(case.attempt, case.inventory)
    return Cause(
        "wrong-heap-free",
        f"{name(culprits[0])} frees memory that its heap does not own",
        culprits,
        "The block came from another allocator, or has been freed already.",
        "end the program with os._exit() once its work is saved" if case.at_shutdown else "try another version",
        "free memory once, in the library that allocated it",
    )
