import re
from collections.abc import Iterator

from coimport.model.scenarios import Phase, Status
from coimport.model.targets import Platform
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_of, name, places_of
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.sharing import OWN_COMPILER_TYPE, PYBIND11, both_ways, id_repairs, parting, sharers


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    if attempt.status is not Status.EXCEPTION or attempt.phase is not Phase.EXERCISE:
        return
    if not any(sharers(case, binary) for binary in case.loaded if binary.pybind11_ids):
        return
    live = attempt if case.scenario.tests_translators else case.traced
    raised, _, rest = attempt.detail.replace(",", ":").partition(":")
    wrong = {each.library: each for each in reversed(live.mistranslations) if each.raised == raised}
    expected = re.search(r"alone it is (\w+)", rest)
    place = culprits_of(attempt, case.inventory)[0]
    for path in dict.fromkeys([*wrong, *live.translators[:-1]]):
        if not (owner := case.binaries.get(path)) or not (others := sharers(case, owner)):
            continue
        victim = max(others, key=lambda each: (each.path == place.file, each.distribution == place.distribution))
        if path in wrong:
            change = f"{wrong[path].thrown} into {raised}, instead of {wrong[path].expected}"
        elif expected and owner.distribution != place.distribution:
            change = f"{expected[1]} into {raised}"
        elif not live.mistranslations and owner.distribution != place.distribution and _is_untested(case):
            change = f"exceptions into {raised}"
        else:
            continue
        is_known = case.scenario.command is None or len({each.distribution for each in others}) == 1
        is_known = is_known or victim.culprit in places_of(attempt, case.inventory)
        whose = f"{victim.distribution}'s" if is_known else "other packages'"
        yield Cause(
            RULE.name,
            f"an exception translator in {name(owner.culprit)} turns {whose} {change}",
            (owner.culprit, victim.culprit) if is_known else (owner.culprit,),
            "The modules share pybind11's internals, and so one list of translators. The newest is asked first, "
            "about every module's C++ exceptions.",
            f"catch {raised} as well, or use them in separate processes",
            f"use py::register_local_exception_translator, or {OWN_COMPILER_TYPE}",
            experiments=parting(case, both_ways(owner, victim)[: 1 + is_known], PYBIND11),
            is_certain=case.scenario.tests_translators,
            is_likely=True,
            hazard=f"{name(owner.culprit)} has an exception translator that other packages' errors pass through",
            repairs=id_repairs(case, owner, victim),
        )


def _is_untested(case: Case) -> bool:
    """Translators can be handed an exception only on Linux."""
    return case.scenario.command is not None and case.process.platform is not Platform.LINUX


RULE = Rule(
    "exception-translator",
    summary="One module's translator changes another module's exceptions",
    mechanism="Modules with the same internals id share one list of exception translators, and the newest is asked "
    "first. One that catches `std::exception` captures every module's errors, so `except IndexError` stops matching. "
    "On Linux, coimport hands standard exceptions to each live translator, so no exercise is needed. Everywhere, it "
    "compares each exception that passes through an exercise with the one that it gives alone, even if the exercise "
    "catches it.",
    example="After `import pulsar` (pulsar-client 3.13.0), ONNX Runtime 1.32's IndexError arrives as RuntimeError.",
    today="Catch both types, or use separate processes.",
    maintainers="Use `py::register_local_exception_translator`, or give the module its own id with `coimport isolate`.",
    explain=explain,
)
