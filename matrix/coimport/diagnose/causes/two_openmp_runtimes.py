import re

from coimport.diagnose.case import Case, Cause
from coimport.diagnose.frames import culprits_at, culprits_of, faulting_stack, libraries_on
from coimport.model.libraries import file_name

_REFUSAL = re.compile(r"OMP: Error #15: Initializing (\S+), but found (\S+) already")
_RUNTIME = re.compile(r"lib(i?omp|gomp)|vcomp", re.IGNORECASE)


def explain(case: Case) -> Cause | None:
    refused = _REFUSAL.search(case.attempt.output)
    on_stack = libraries_on(faulting_stack(case.attempt))
    runtimes = [path for path in dict.fromkeys([*on_stack, *case.attempt.loaded]) if _RUNTIME.match(file_name(path))]
    if not refused and not (len(runtimes) > 1 and runtimes[0] in on_stack[:1]):
        return None
    names = refused.groups() if refused else tuple(map(file_name, runtimes))
    return Cause(
        "two-openmp-runtimes",
        f"two OpenMP runtimes are in one process: {names[0]} and {names[1]}",
        (*culprits_at(runtimes, case.inventory), *culprits_of(case.attempt, case.inventory)),
        "Each runtime expects to own the process's worker threads. Intel's and LLVM's abort when they find another.",
        "use them in separate processes, or install builds that use one runtime (KMP_DUPLICATE_LIB_OK only hides it)",
        "depend on the runtime that the other package uses, in place of bundling a second",
        proven=bool(refused),
    )
