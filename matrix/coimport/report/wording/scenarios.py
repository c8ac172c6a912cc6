"""Phrases for a scenario and how it went."""

from collections import Counter
from collections.abc import Iterable, Sequence

from coimport.model.attempts import Status
from coimport.model.programs import Program
from coimport.model.records import ScenarioRecord
from coimport.model.scenarios import Ending
from coimport.report.tones import Tone
from coimport.support.symbols import demangle_within
from coimport.support.words import some

ENDINGS = {
    Ending.ALIVE: "objects alive at exit",
    Ending.RELEASED: "objects released early",
    Ending.SYS_EXIT: "sys.exit",
    Ending.UNCAUGHT: "an uncaught exception",
    Ending.DAEMON: "a daemon thread left running",
    Ending.ABRUPT: "shutdown skipped",
}


def scenario_name(record: ScenarioRecord) -> str:
    name = ", ".join(record.order)
    program = record.program or Program(record.order)
    if program.load:
        return f"the library {program.load}"
    if program.runs_tests or not record.order:
        return f"{name}, then the tests" if name else "the tests"
    if program.works_first:
        name += f", with {program.works_first[0]} used first"
    if program.forks:
        name += ", then fork"
    if record.unload:
        name += f", then unload {record.unload}"
    return name


def long_order(order: Iterable[str]) -> str:
    """Name each package once, so that a large one does not crowd out the rest."""
    names = []
    for package, modules in Counter(module.partition(".")[0] for module in order).items():
        names.append(package if modules == 1 else f"{package} ({modules} modules)")
    return some(names)


def scenario_tone(record: ScenarioRecord) -> Tone:
    if record.status is Status.PASS:
        return Tone.GOOD
    if record.status is Status.NOT_APPLICABLE:
        return Tone.QUIET
    return Tone.BAD if record.status.is_fault else Tone.UNSURE


def worst_record(records: Sequence[ScenarioRecord]) -> ScenarioRecord:
    order = (Tone.BAD, Tone.UNSURE, Tone.GOOD, Tone.QUIET)
    return min(records, key=lambda record: order.index(scenario_tone(record)))


def scenario_outcome(record: ScenarioRecord) -> str:
    """Say why a scenario did not pass. It is empty for one that did."""
    if record.status is Status.PASS:
        return ""
    parts = []
    if record.phase:
        parts.append(f"in {record.phase}")
    if record.ending is not Ending.ALIVE:
        parts.append(f"with {ENDINGS[record.ending]}")
    if record.runs > 1 and record.failures:
        parts.append(f"{record.failures} of {record.runs} runs")
    if record.excuse:
        parts.append(f"excused as {record.excuse}")
    detail, circumstances = demangle_within(record.detail), ", ".join(parts)
    if detail and circumstances:
        return f"{detail} ({circumstances})"
    return detail or circumstances
