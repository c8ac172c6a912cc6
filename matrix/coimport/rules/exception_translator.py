"""A translator of one wheel that changes the exceptions of another."""

from collections import defaultdict
from collections.abc import Iterator

from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.faults import OtherException
from coimport.model.scenarios import Ending, Scenario
from coimport.model.targets import Platform
from coimport.probe.instruments.translators import INSTRUMENT, Translators
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.rules.evidence.frames import culprits_of, name, places_of
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.sharing import OWN_COMPILER_TYPE, PYBIND11, both_ways, id_repairs, parting, sharers


def provokes(alone: Seen) -> Iterator[Scenario]:
    """Hand each standard exception to the translators that several wheels share. That needs no exercise."""
    loads = []
    users = defaultdict(set)
    for attempt in alone.attempts:
        for step in attempt.steps:
            for binary in filter(None, map(alone.binaries.get, step.loaded)):
                if step.phase is Phase.IMPORT and binary.platform is Platform.LINUX:
                    for key in binary.pybind11_ids:
                        loads.append((step.module, key))
                        users[key].add(binary.distribution)
    order = tuple(dict.fromkeys(module for module, key in loads if len(users[key]) > 1))
    if order:
        yield Scenario(order, ending=Ending.ABRUPT, instruments=(INSTRUMENT.name,))
    if len(order) == 2:
        yield Scenario(order[::-1], ending=Ending.ABRUPT, instruments=(INSTRUMENT.name,))


def notices(scenario: Scenario, seen: Seen) -> Iterator[Attempt]:
    """Find a wrong translation. A translator may do as it likes with its own wheel, and those built on it."""
    (attempt,) = seen.attempts
    live = INSTRUMENT.reading(attempt)
    if not live or scenario.is_trace:
        return
    for wrong in live.wrong:
        owner = seen.binaries.get(wrong.library)
        for step in attempt.steps:
            for user in filter(None, map(seen.binaries.get, step.loaded)):
                is_stranger = owner and not seen.are_related(owner.distribution, user.distribution)
                if is_stranger and wrong.internals_id in user.pybind11_ids:
                    how = OtherException(wrong.raised, wrong.expected)
                    yield attempt.failing(how, Phase.EXERCISE, user.module or step.module)


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    if attempt.status is not Status.EXCEPTION or attempt.phase is not Phase.EXERCISE:
        return
    if isinstance(attempt.how, OtherException):
        raised, usual = attempt.how.raised, attempt.how.usual
    elif attempt.error:
        raised, usual = attempt.error.type, ""
    else:
        return
    if not any(sharers(case, binary) for binary in case.loaded if binary.pybind11_ids):
        return
    was_provoked = INSTRUMENT.name in case.scenario.instruments
    live = INSTRUMENT.reading(attempt if was_provoked else case.traced) or Translators()
    wrong = {found.library: found for found in reversed(live.wrong) if found.raised == raised}
    place = culprits_of(attempt, case.inventory)[0]
    for path in dict.fromkeys([*wrong, *live.libraries[:-1]]):
        if not (owner := case.binaries.get(path)) or not (others := sharers(case, owner)):
            continue
        victim = max(others, key=lambda other: (other.path == place.file, other.distribution == place.distribution))
        if path in wrong:
            change = f"{wrong[path].thrown} into {raised}, instead of {wrong[path].expected}"
        elif usual and owner.distribution != place.distribution:
            change = f"{usual} into {raised}"
        elif not live.wrong and owner.distribution != place.distribution and _is_untested(case):
            change = f"exceptions into {raised}"
        else:
            continue
        is_known = case.scenario.command is None or len({other.distribution for other in others}) == 1
        is_known = is_known or victim.culprit in places_of(attempt, case.inventory)
        whose = f"{victim.distribution}'s" if is_known else "other packages'"
        pairs = both_ways(owner, victim)
        yield Cause(
            RULE.name,
            f"an exception translator in {name(owner.culprit)} turns {whose} {change}",
            (owner.culprit, victim.culprit) if is_known else (owner.culprit,),
            "The modules share pybind11's internals, and so one list of translators. The newest is asked first, "
            "about every module's C++ exceptions.",
            f"catch {raised} as well, or use them in separate processes",
            f"use py::register_local_exception_translator, or {OWN_COMPILER_TYPE}",
            experiments=parting(case, pairs if is_known else pairs[:1], PYBIND11),
            is_certain=was_provoked,
            is_likely=True,
            hazard=f"{name(owner.culprit)} has an exception translator that other packages' errors pass through",
            repairs=id_repairs(case, owner, victim),
        )


def _is_untested(case: Case) -> bool:
    """Say whether a command ran where translators cannot be handed an exception, which is anywhere but Linux."""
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
    rank=40,
    stems_from="shared-internals",
    provokes=provokes,
    notices=notices,
)
