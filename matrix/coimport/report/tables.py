"""A result's sections as tables."""

from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from dataclasses import replace

from coimport.model.attempts import Status
from coimport.model.binaries import short_id
from coimport.model.findings import Finding, Verdict
from coimport.model.records import ScenarioRecord
from coimport.model.results import BinaryRecord, ContractRecord, ControlRecord, Evidence, Promise, Result
from coimport.report import ledger
from coimport.report.peer_versions import peer_version_tables, varied_cells
from coimport.report.rows import Row, Table, grouped
from coimport.report.tones import VERDICT_TONES, Tone
from coimport.report.wording.cells import (
    cell_depth,
    cell_name,
    cell_result,
    cell_tone,
    control_name,
    control_outcome,
    peer_words,
)
from coimport.report.wording.scenarios import long_order, scenario_name, scenario_outcome, scenario_tone, worst_record
from coimport.support.words import count, some

_PASSING_ORDERS = 12
_FAILING_ORDERS = 20
_CONTRACT_PARTS = 6
_FILES_PER_ID = 2
_CELLS_APART = 3
_MODULES_SPELT_OUT = 6
_TRIED = {Verdict.PASS: "pass", Verdict.FAIL: "fail", Verdict.INCOMPLETE: "skipped"}
_PROMISE_TONES = {Promise.BROKEN: Tone.BAD, Promise.NOT_RUN: Tone.QUIET, Promise.KEPT: Tone.GOOD}


def overview(result: Result) -> list[Table]:
    """List every section that has something to say."""
    varied = varied_cells(result)  # those that pass are in the tables of versions
    controls: list[ControlRecord] = []
    contracts = list(result.contracts)
    for cell in result.cells:
        controls += cell.controls
        contracts += cell.contracts
    tables = [
        ids_table(result.binaries if result.command in ("scan", "build", "isolate") else ()),
        wheels_table(result),
        orders_table(() if result.command == "why" else result.scenarios),
        controls_table(controls),
        contracts_table(contracts),
        cells_table([cell for cell in result.cells if cell.cell not in varied or cell.verdict is not Verdict.PASS]),
        *peer_version_tables(result),
        test_commands_table(result.cells),
        not_run_table(result),
        ledger.release_files_table(result),
        ledger.counts_table(result),
        ledger.unloaded_modules_table(result),
    ]
    return [table for table in tables if table.rows]


def conclusions(result: Result) -> list[Table]:
    """List the sections that come after the findings, since they say what to do about them."""
    versions = []
    for tried in result.versions:
        versions.append(Row(VERDICT_TONES[tried.verdict], (_TRIED[tried.verdict], tried.version)))
    remedies = []
    for remedy in result.remedies:
        tone, word = (Tone.GOOD, "written") if remedy.written else (Tone.QUIET, "left out")
        remedies.append(Row(tone, (word, remedy.file, remedy.detail)))
    changes = []
    for change in sorted(result.changes, key=lambda change: not change.at_fault):
        tone, word = (Tone.BAD, "at fault") if change.at_fault else (Tone.QUIET, "changed")
        changes.append(Row(tone, (word, change.name, f"{change.old or 'absent'} -> {change.new or 'absent'}")))
    tables = [
        Table("Changes", ("result", "package", "versions"), tuple(changes)),
        Table("Releases tried", ("result", "version"), tuple(versions)),
        Table("Fixes", ("result", "file", "detail"), tuple(remedies)),
    ]
    return [table for table in tables if table.rows]


def observations_table(finding: Finding) -> Table:
    rows = []
    for seen in finding.observations:
        tone, word = (Tone.BAD, "fails") if seen.failed else (Tone.GOOD, "passes")
        rows.append(Row(tone, (word, seen.what, seen.detail, seen.rate)))
    return Table("", ("result", "scenario", "detail", "rate"), tuple(rows))


def test_commands_table(cells: Sequence[Evidence]) -> Table:
    rows = []
    for command, ran in grouped(cells, lambda cell: cell.test_command).items():
        if command:
            names = some((cell.cell for cell in ran), 3)
            rows.append(Row(Tone.GOOD, ("pass", command, f"in {names}")))
    return Table("Test command", ("result", "command", "cells"), tuple(rows))


def not_tried(result: Result) -> list[str]:
    lines = list(result.not_tried)
    for cell in result.cells:
        lines += cell.not_tried
        if cell.without_recorder and cell.depth.has_run:
            lines.append(f"{cell.cell} ran without the teardown guard, because COIMPORT_NO_RECORDER was set.")
    return list(dict.fromkeys(lines))


def cells_table(cells: Sequence[Evidence]) -> Table:
    has_controls = any(cell.controls for cell in cells)
    header = ["verdict", "cell", "depth", "scenarios"]
    if has_controls:
        header.append("controls")
    rows = []
    for cell in cells:
        passed = [record for record in cell.scenarios if record.status is Status.PASS]
        columns = [cell_result(cell), cell_name(cell), cell_depth(cell), _share(passed, cell.scenarios)]
        if has_controls:
            caught = [control for control in cell.controls if control.as_stated]
            columns.append(_share(caught, cell.controls))
        columns.append(", ".join(map(peer_words, cell.peers)))
        rows.append(Row(cell_tone(cell), tuple(columns)))
    return Table("Cells", (*header, "peers"), tuple(rows))


def _share(part: Sized, whole: Sized) -> str:
    return f"{len(part)}/{len(whole)}" if whole else "-"


def not_run_table(result: Result) -> Table:
    """List the cells without results. Those that need the same step share a row."""
    varied = varied_cells(result)
    missing = {entry.cell for entry in result.not_run}
    rows = []
    for needs, entries in grouped(result.not_run, lambda entry: entry.needs.replace(entry.cell, "CELL")).items():
        if len(entries) <= _CELLS_APART:
            for entry in entries:
                rows.append(Row(None, (entry.cell, entry.needs)))
            continue
        names = []
        for entry in entries:
            if entry.cell not in varied or varied[entry.cell].cell not in missing:
                names.append(entry.cell)
        if len(names) < len(entries):
            names.append("with their other peer versions")
        rows.append(Row(None, (count(len(entries), "cell"), f"{needs} ({', '.join(names)})")))
    return Table("No results for", ("cell", "next step"), tuple(rows))


def orders_table(scenarios: Sequence[ScenarioRecord]) -> Table:
    """Give one row for each order, whatever its endings. Long lists are counted."""
    records = [worst_record(group) for group in grouped(scenarios, scenario_name).values()]
    passing = [record for record in records if record.status is Status.PASS]
    others = [record for record in records if record.status is not Status.PASS]
    if len(passing) <= _PASSING_ORDERS and len(others) <= _FAILING_ORDERS:
        rows = list(map(_order_row, records))
    else:
        rows = list(map(_order_row, others[:_FAILING_ORDERS]))
        if more := others[_FAILING_ORDERS:]:
            rows.append(Row(Tone.BAD, ("not passed", count(len(more), "more order"), "")))
        if passing:
            rows.append(Row(Tone.GOOD, ("pass", count(len(passing), "other order" if others else "order"), "")))
    return Table("Import orders", ("result", "order", "detail"), tuple(rows))


def _order_row(record: ScenarioRecord) -> Row:
    if len(record.order) == 1 and not record.unload:
        name = f"{record.order[0]} alone"
    elif len(record.order) > _MODULES_SPELT_OUT:
        name = long_order(record.order)
    else:
        name = scenario_name(record)
    if record.status.is_fault:  # an exception's type is enough here, since the finding has its message
        record = replace(record, detail=record.detail.partition(": ")[0])
    return Row(scenario_tone(record), (str(record.status), name, scenario_outcome(record)))


def controls_table(controls: Iterable[ControlRecord]) -> Table:
    rows = []
    for control in controls:
        tone, word = (Tone.GOOD, "caught") if control.as_stated else (Tone.UNSURE, "missed")
        rows.append(Row(tone, (word, control_name(control), control_outcome(control))))
    return Table("Controls", ("result", "control", "detail"), tuple(dict.fromkeys(rows)))


def contracts_table(records: Iterable[ContractRecord]) -> Table:
    rows = []
    for (contract, peer), parts in grouped(dict.fromkeys(records), lambda part: (part.contract, part.peer)).items():
        for outcome, tone in _PROMISE_TONES.items():
            for detail in _part_details([part for part in parts if part.outcome is outcome]):
                rows.append(Row(tone, (str(outcome), contract, peer, detail)))
    return Table("Contracts", ("result", "contract", "peer", "part"), tuple(rows))


def _part_details(parts: Sequence[ContractRecord]) -> list[str]:
    """Name parts that have one outcome, or count them when they are many. The finding names every broken one."""
    reasons = [part.detail for part in parts]
    has_one_reason = len(parts) > 1 and parts[0].outcome is Promise.NOT_RUN and len(set(reasons)) == 1
    if len(parts) > _CONTRACT_PARTS or has_one_reason:
        return [_with_reason(count(len(parts), "part"), some(filter(None, reasons), 3))]
    return [_with_reason(part.part, part.detail) for part in parts]


def _with_reason(what: str, reason: str) -> str:
    return f"{what}: {reason}" if reason else what


def ids_table(binaries: Sequence[BinaryRecord]) -> Table:
    holders_by_id: dict[str, list[BinaryRecord]] = {}
    for binary in binaries:
        for pybind11_id in binary.pybind11_ids:
            holders_by_id.setdefault(pybind11_id, []).append(binary)
    rows = []
    for pybind11_id, holders in sorted(holders_by_id.items()):
        if len(holders) <= _FILES_PER_ID:
            users = [binary.module or binary.file for binary in holders]
        else:
            numbers = Counter(binary.distribution for binary in holders)
            users = [f"{name} ({number})" for name, number in numbers.items()]
        rows.append(Row(None, (short_id(pybind11_id), ", ".join(users))))
    return Table("pybind11 ids", ("id", "used by"), tuple(rows))


def wheels_table(result: Result) -> Table:
    wheels = result.wheels if result.command in ("build", "isolate", "gate") else ()
    rows = dict.fromkeys(Row(None, (wheel.file, wheel.sha256[:12])) for wheel in wheels)
    return Table("Wheels", ("file", "SHA-256 starts"), tuple(rows))
