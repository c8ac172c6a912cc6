from itertools import permutations

from coimport.diagnose.case import Case, Cause
from coimport.diagnose.frames import faulting_stack, libraries_on
from coimport.model.scenarios import Sign, Status


def explain(case: Case) -> Cause | None:
    if case.attempt.status is not Status.CRASH:
        return None
    on_stack = libraries_on(faulting_stack(case.attempt))
    wrapped = sorted((each for each in case.loaded if each.swig_tables), key=lambda each: each.path not in on_stack)
    for first, second in permutations(wrapped, 2):
        if first.c_runtime != second.c_runtime and set(first.swig_tables) & set(second.swig_tables):
            return Cause(
                "shared-swig-table",
                f"{first.distribution} and {second.distribution} share one SWIG type table across two C runtimes, "
                f"{first.c_runtime} and {second.c_runtime}",
                (first.culprit, second.culprit),
                "The module that made the table frees every entry in it at exit, and so hands its own heap memory "
                "that came from the other's.",
                "use them in separate processes, or pin versions that were built for the same C runtime",
                "compile the wrapper with a -DSWIG_TYPE_TABLE of its own",
                proven=case.attempt.sign is Sign.BAD_FREE,
            )
    return None
