from coimport.diagnose.case import Case, Cause
from coimport.diagnose.frames import faulting_stack, libraries_on
from coimport.model.scenarios import Sign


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
        lacks = case.attempt.sign is Sign.MISSING_EXPORT and name in case.attempt.detail.lower()
        return Cause(
            "stale-msvc-runtime",
            f"{runtime.distribution} loads its own {runtime.name} {_short(version)}, which is too old for "
            f"{victim.distribution}, built with MSVC {_short(victim.toolset or ())}",
            (runtime.culprit, victim.culprit),
            "Windows keeps one DLL per name, so every later module is handed this copy. The C++ runtime must be at "
            "least as new as the newest compiler that uses it.",
            f"upgrade {runtime.distribution}, or remove its {runtime.name} so that the system's is used",
            "do not ship the runtime under its own name (delvewheel gives a bundled copy a unique one)",
            proven=lacks or faulted_in == runtime.path or case.attempt.extension == victim.path,
        )
    return None


def _short(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version[:2]))
