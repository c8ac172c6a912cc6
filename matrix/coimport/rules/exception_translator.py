from coimport.model.binaries import Binary
from coimport.model.scenarios import Status
from coimport.rules.evidence.case import Case, Cause, passed
from coimport.rules.evidence.raised import changed_exception
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.sharing import OWN_COMPILER_TYPE, sharers


def explain(case: Case) -> Cause | None:
    change = changed_exception(case.attempt, case.alone.values())
    if not change or case.attempt.status is not Status.EXCEPTION or not case.traced:
        return None
    own = {path for module, alone in case.alone.items() if _covers(change.module, module) for path in alone.loaded}
    translators = [case.binaries[path] for path in case.traced.translators if path in case.binaries]
    victims = [binary for binary in case.loaded if binary.path in own and binary.pybind11_ids]
    victims.sort(key=lambda binary: not _covers(change.module, binary.module or ""))
    for victim in victims:
        if culprit := _first_foreign(translators, [each for each in sharers(case, victim) if each.path not in own]):
            return Cause(
                "exception-translator",
                f"an exception translator in {culprit.name} turns {change.module}'s {change.before} "
                f"into {change.after}",
                (culprit.culprit, victim.culprit),
                "The modules share pybind11's internals, and so one list of translators. The newest is asked first, "
                "about every module's C++ exceptions.",
                f"catch {change.after} as well, or use them in separate processes",
                f"use py::register_local_exception_translator, or {OWN_COMPILER_TYPE}",
                proven=passed(case.separated) or culprit in translators,
            )
    return None


def _covers(package: str, module: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def _first_foreign(translators: list[Binary], foreign: list[Binary]) -> Binary | None:
    return next((each for each in translators if each in foreign), foreign[-1] if foreign else None)


RULE = Rule(
    "exception-translator",
    summary="One module's translator changes another module's exceptions",
    mechanism="Modules with the same internals id share one list of exception translators, and the newest is "
    "asked first. One that catches `std::exception` captures every module's errors, so `except "
    "IndexError` stops matching. coimport compares each exception that passes through an exercise with "
    "the baseline's, even if the exercise catches it, and then reads the live list to see whose "
    "translator comes first.",
    example="After `import pulsar` (pulsar-client 3.13.0), ONNX Runtime 1.32's IndexError arrives as RuntimeError.",
    today="Catch both types, or use separate processes.",
    maintainers="Use `py::register_local_exception_translator`, or give the module its own id with `coimport isolate`.",
    explain=explain,
)
