"""A result's sections as tables."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from coimport.model.binaries import short_id
from coimport.model.findings import Verdict
from coimport.model.results import BinaryRecord, ContractRecord, ControlRecord, Evidence, Promise, Result
from coimport.model.scenarios import ScenarioRecord
from coimport.report import ledger, wording
from coimport.report.peer_versions import peer_version_tables, varied_cells
from coimport.report.rows import Row, Table
from coimport.report.rows import grouped as grouped
from coimport.report.wording import Tone
from coimport.support.words import count, some

_PASSING_ORDERS = 12
_FAILING_ORDERS = 20
_CONTRACT_PARTS = 6
_FILES_PER_ID = 2
_CELLS_APART = 3
_TRIED = {Verdict.PASS: "pass", Verdict.FAIL: "fail", Verdict.INCOMPLETE: "skipped"}
_PROMISE_TONES = {Promise.BROKEN: Tone.BAD, Promise.NOT_RUN: Tone.QUIET, Promise.KEPT: Tone.GOOD}


def overview(result: Result) -> list[Table]:
    """Every section that has something to say."""
    varied = varied_cells(result)  # those that pass are in the tables of versions
    tables = [
        ids_table(result.binaries if result.command in ("scan", "build", "isolate") else ()),
        wheels_table(result),
        orders_table(() if result.command == "why" else result.scenarios),
        controls_table([control for cell in result.cells for control in cell.controls]),
        contracts_table([*result.contracts, *(record for cell in result.cells for record in cell.contracts)]),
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
    """The sections that come after the findings, since they say what to do about them."""
    versions = [
        Row(wording.VERDICT_TONES[each.verdict], (_TRIED[each.verdict], each.version)) for each in result.versions
    ]
    remedies = [
        Row(
            Tone.GOOD if each.written else Tone.QUIET,
            ("written" if each.written else "left out", each.file, each.detail),
        )
        for each in result.remedies
    ]
    tables = [
        Table("Releases tried", ("result", "version"), tuple(versions)),
        Table("Fixes", ("result", "file", "detail"), tuple(remedies)),
    ]
    return [table for table in tables if table.rows]


def test_commands_table(cells: Sequence[Evidence]) -> Table:
    groups = grouped((cell for cell in cells if cell.test_command), lambda cell: cell.test_command)
    rows = (
        Row(Tone.GOOD, ("pass", command, f"in {some((cell.cell for cell in ran), 3)}"))
        for command, ran in groups.items()
    )
    return Table("Test command", ("result", "command", "cells"), tuple(rows))


def not_tried(result: Result) -> list[str]:
    return list(dict.fromkeys([*result.not_tried, *(line for cell in result.cells for line in cell.not_tried)]))


def cells_table(cells: Sequence[Evidence]) -> Table:
    rows, has_controls = [], any(cell.controls for cell in cells)
    for cell in cells:
        passed = sum(wording.scenario_tone(record) is Tone.GOOD for record in cell.scenarios)
        caught = sum(control.as_stated for control in cell.controls)
        columns = (
            str(cell.verdict),
            wording.cell_name(cell),
            f"{cell.depth}{' + GPU' if cell.gpu else ''}",
            f"{passed}/{len(cell.scenarios)}" if cell.scenarios else "-",
            *[f"{caught}/{len(cell.controls)}" if cell.controls else "-"] * has_controls,
            ", ".join(map(wording.peer_words, cell.peers)),
        )
        rows.append(Row(wording.VERDICT_TONES[cell.verdict], columns))
    return Table("Cells", ("verdict", "cell", "depth", "scenarios", *["controls"] * has_controls, "peers"), tuple(rows))


def not_run_table(result: Result) -> Table:
    """Cells that need the same step share a row, where a cell stands for its other peer versions."""
    rows, varied, missing = [], varied_cells(result), {each.cell for each in result.not_run}
    for needs, cells in grouped(result.not_run, lambda each: each.needs.replace(each.cell, "CELL")).items():
        if len(cells) <= _CELLS_APART:
            rows += [Row(None, (each.cell, each.needs)) for each in cells]
            continue
        names = [each.cell for each in cells if each.cell not in varied or varied[each.cell][0] not in missing]
        names += ["with their other peer versions"] if len(names) < len(cells) else []
        rows.append(Row(None, (count(len(cells), "cell"), f"{needs} ({', '.join(names)})")))
    return Table("No results for", ("cell", "next step"), tuple(rows))


def orders_table(scenarios: Sequence[ScenarioRecord]) -> Table:
    """One row for each order, whatever its endings. Long lists are counted, and messages are left to the findings."""
    records = [wording.worst(group) for group in grouped(scenarios, wording.scenario_name).values()]
    passing = [record for record in records if wording.scenario_tone(record) is Tone.GOOD]
    others = [record for record in records if wording.scenario_tone(record) is not Tone.GOOD]
    is_short = len(passing) <= _PASSING_ORDERS and len(others) <= _FAILING_ORDERS
    rows = []
    for record in records if is_short else others[:_FAILING_ORDERS]:
        name = f"{record.order[0]} alone" if len(record.order) == 1 and not record.unload else None
        name = name or (wording.long_order(record.order) if len(record.order) > 6 else wording.scenario_name(record))
        brief = replace(record, detail=record.detail.partition(": ")[0]) if record.status.is_fault else record
        rows.append(Row(wording.scenario_tone(record), (str(record.status), name, wording.scenario_outcome(brief))))
    if not is_short and others[_FAILING_ORDERS:]:
        rows.append(Row(Tone.BAD, ("not passed", count(len(others) - _FAILING_ORDERS, "more order"), "")))
    if not is_short and passing:
        rows.append(Row(Tone.GOOD, ("pass", count(len(passing), "other order" if others else "order"), "")))
    return Table("Import orders", ("result", "order", "detail"), tuple(rows))


def controls_table(controls: Iterable[ControlRecord]) -> Table:
    rows = [
        Row(
            Tone.GOOD if control.as_stated else Tone.UNSURE,
            (
                "caught" if control.as_stated else "missed",
                wording.control_name(control),
                wording.control_outcome(control),
            ),
        )
        for control in controls
    ]
    return Table("Controls", ("result", "control", "detail"), tuple(dict.fromkeys(rows)))


def contracts_table(records: Iterable[ContractRecord]) -> Table:
    """Parts are counted when they are many. The finding names every broken one."""
    rows = []
    for (contract, peer), parts in grouped(dict.fromkeys(records), lambda each: (each.contract, each.peer)).items():
        for outcome, tone in _PROMISE_TONES.items():
            alike = [record for record in parts if record.outcome is outcome]
            has_one_reason = outcome is Promise.NOT_RUN and len(alike) > len({each.detail for each in alike}) == 1
            if len(alike) <= _CONTRACT_PARTS and not has_one_reason:
                details = [f"{each.part}: {each.detail}" if each.detail else each.part for each in alike]
            else:
                details = [f"{count(len(alike), 'part')}: {some((each.detail for each in alike if each.detail), 3)}"]
            rows += [Row(tone, (str(outcome), contract, peer, detail.removesuffix(": "))) for detail in details]
    return Table("Contracts", ("result", "contract", "peer", "part"), tuple(rows))


def ids_table(binaries: Sequence[BinaryRecord]) -> Table:
    rows = []
    for full in sorted({full for binary in binaries for full in binary.pybind11_ids}):
        holders = [binary for binary in binaries if full in binary.pybind11_ids]
        if len(holders) <= _FILES_PER_ID:
            who = [binary.module or binary.file for binary in holders]
        else:
            who = [f"{name} ({number})" for name, number in Counter(each.distribution for each in holders).items()]
        rows.append(Row(None, (short_id(full), ", ".join(who))))
    return Table("pybind11 ids", ("id", "used by"), tuple(rows))


def wheels_table(result: Result) -> Table:
    wheels = result.wheels if result.command in ("build", "isolate", "gate") else ()
    rows = dict.fromkeys(Row(None, (wheel.file, wheel.sha256[:12])) for wheel in wheels)
    return Table("Wheels", ("file", "SHA-256 starts"), tuple(rows))
