from coimport.diagnose.case import Case, Cause
from coimport.diagnose.frames import faulting_stack, libraries_on
from coimport.diagnose.swaps import lacking_after_swap, swaps_in
from coimport.model.libraries import file_name
from coimport.model.scenarios import Sign, Status
from coimport.scan.rules.wording import dotted


def explain(case: Case) -> Cause | None:
    stack = faulting_stack(case.attempt)
    involved = [*libraries_on(stack), case.attempt.extension]
    faulted_in = stack.frames[0].library if stack and stack.frames else None
    for runtime in case.loaded:
        name, version = runtime.name.lower(), runtime.file_version
        if not name.startswith(("msvcp140.", "msvcp140_", "vcruntime140_1.")) or not version:
            continue
        newer = [each for each in case.loaded if name in each.needed and (each.toolset or ())[:2] > version[:2]]
        if not newer:
            continue
        victim = min(newer, key=lambda each: [*involved, each.path].index(each.path))
        # A missing export stops the load before any code runs, so then only the DLL that lacks it is to blame.
        if lacking := _dlls_that_lack_exports(case):
            proven = name in lacking
        else:
            proven = faulted_in == runtime.path or case.attempt.extension == victim.path
        return Cause(
            "stale-msvc-runtime",
            f"{runtime.distribution} loads its own {runtime.name} {dotted(version)}, which is too old for "
            f"{victim.distribution}, built with MSVC {dotted(victim.toolset or ())}",
            (runtime.culprit, victim.culprit),
            "Windows keeps one DLL per name, so every later module is handed this copy. The C++ runtime must be at "
            "least as new as the newest compiler that uses it.",
            f"upgrade {runtime.distribution}, or remove its {runtime.name} so that the system's is used",
            "do not ship the runtime under its own name (delvewheel gives a bundled copy a unique one)",
            proven=proven,
        )
    return None


def _dlls_that_lack_exports(case: Case) -> set[str]:
    """Wine names the DLL. Windows does not, so there the export tables tell."""
    if case.attempt.sign is Sign.MISSING_EXPORT:
        return {case.attempt.lacking_library.lower()}
    if case.attempt.status is not Status.EXCEPTION:
        return set()
    swaps = swaps_in(case)
    return {file_name(handed).lower() for module, own, handed in swaps if lacking_after_swap(case, module, own, handed)}
