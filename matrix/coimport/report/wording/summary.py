"""Phrases for a whole result: its verdict, what was tried, and on what."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from coimport.model.findings import Verdict
from coimport.model.records import ScenarioRecord
from coimport.model.results import Result, System
from coimport.model.targets import Depth
from coimport.report.wording.findings import label_of
from coimport.support.words import count, some

_DEPTHS = {
    Depth.NONE: "nothing was run",
    Depth.SCANNED: "scanned only",
    Depth.WINE: "ran under Wine",
    Depth.NATIVE: "ran natively",
}


def verdict_words(result: Result) -> str:
    return f"{result.verdict} (partial)" if result.partial else str(result.verdict)


def depth_words(depth: Depth, gpu: bool) -> str:
    if depth in (Depth.NONE, Depth.SCANNED):
        return _DEPTHS[depth]
    return f"{_DEPTHS[depth]}, {'with' if gpu else 'without'} a GPU"


def tally(result: Result) -> str:
    """Say what was found, like "1 error, 2 warnings"."""
    labels = Counter(map(label_of, result.findings))
    parts = []
    for label in ("error", "warning"):
        if labels[label]:
            parts.append(count(labels[label], label))
    if labels["waived"]:
        parts.append(f"{labels['waived']} waived")
    if result.incomplete:
        parts.append(f"not checked: {_unchecked(result)}")
    return ", ".join(parts) or "no findings"


def _unchecked(result: Result) -> str:
    """Name the cells that have a gap, or else shorten the first gap to a headline."""
    cells = [gap.cell for gap in result.incomplete if gap.cell]
    if len(cells) == len(result.incomplete):
        return some(cells, 3)
    first, *others = dict.fromkeys(gap.message for gap in result.incomplete)
    headline = first.strip().partition("\n")[0].partition(": ")[0].rstrip(".")
    return f"{headline} (and {len(others)} more)" if others else headline


def system_words(ran_on: System) -> str:
    python = f"Python {ran_on.python}" if ran_on.python[:1].isdigit() else ran_on.python
    return ", ".join(filter(None, (ran_on.system, ran_on.libc, python, f"coimport {ran_on.coimport}", ran_on.date)))


def system_lines(result: Result) -> list[str]:
    """Say what the result was made on. Cells that differ only in their Python share a line."""
    pythons: dict[System, list[str]] = {}
    for system in (result.ran_on, *(cell.ran_on for cell in result.cells)):
        if system:
            pythons.setdefault(replace(system, python="", date=system.date[:10]), []).append(system.python)
    lines = []
    for system, versions in pythons.items():
        lines.append(system_words(replace(system, python=some(filter(None, versions), 9))))
    return lines


def extent(result: Result) -> list[str]:
    """Say how much was tried, and how deep it went."""
    if result.command == "why":  # its scenarios are only the steps of a search, on hardware that it cannot tell
        return [_DEPTHS[result.depth]]
    parts = []
    planned = count(len(result.cells) + len(result.not_run), "cell")
    if result.not_run:
        parts.append(f"{len(result.cells)} of {planned}")
    elif result.cells:
        parts.append(planned)
    if result.modules:
        parts.append(count(len(result.modules), "module"))
    elif result.binaries:
        parts.append(count(len(result.binaries), "binary"))

    scenarios = list(result.scenarios)
    for cell in result.cells:
        scenarios += _each_once(cell.scenarios)
    runs = sum(record.runs for record in scenarios)
    if runs > len(scenarios):
        parts.append(f"{count(len(scenarios), 'scenario')} in {runs} runs")
    elif scenarios:
        parts.append(count(len(scenarios), "scenario"))
    return parts + _depths(result)


def _each_once(records: Iterable[ScenarioRecord]) -> list[ScenarioRecord]:
    """In a small cell, a pair is also the whole cell. Its processes then stand in the records of both programs."""
    distinct: dict[object, ScenarioRecord] = {}
    for index, record in enumerate(records):
        distinct[replace(record.program, runs=1) if record.program else index] = record
    return list(distinct.values())


def _depths(result: Result) -> list[str]:
    cells_at = Counter(cell.depth for cell in result.cells)
    if len(cells_at) <= 1:
        return [depth_words(result.depth, result.gpu)]
    parts = [f"{cells_at[depth]} {_DEPTHS[depth]}" for depth in reversed(Depth) if depth in cells_at]
    return [*parts, "with a GPU" if result.gpu else "without a GPU"]


def closing_notes(result: Result) -> list[str]:
    """List the sentences that come before the verdict. The first says what a pass promises."""
    cells = [cell for cell in result.cells if cell.verdict is Verdict.PASS]
    programs: list[ScenarioRecord] = []
    for cell in cells:
        programs += [record for record in _each_once(cell.scenarios) if record.program]
    if not programs:
        return list(result.notes)
    kinds = "each package and module on its own, beside each partner, and all together"
    if any(record.program and record.program.runs_tests for record in programs):
        kinds = f"the tests, and {kinds}"
    runs = count(sum(record.runs for record in programs), "process")
    where = "" if len(cells) == len(result.cells) else " for the cells that passed"
    return [f"Promised and run{where}: {kinds}. That is {count(len(programs), 'program')} in {runs}.", *result.notes]
