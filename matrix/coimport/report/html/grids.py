"""The grid of cells, and the grid of import orders."""

import re
from collections.abc import Sequence
from itertools import combinations

from coimport.model.attempts import Status
from coimport.model.findings import Verdict
from coimport.model.records import ScenarioRecord
from coimport.model.results import Evidence, Result
from coimport.report.html.findings import timeline
from coimport.report.html.markup import Markup, joined, tag
from coimport.report.peer_versions import varied_cells
from coimport.report.rows import grouped
from coimport.report.tones import Tone
from coimport.report.wording.cells import cell_depth, cell_name, cell_result, cell_tone, natural_order
from coimport.report.wording.scenarios import ENDINGS, scenario_name, scenario_outcome, scenario_tone, worst_record
from coimport.support.words import count

_CELL = re.compile(r"(?P<kind>[a-z]+)3(?P<built>\d{1,3}t?)(?:_\w+)?-(?P<system>.+?)(?:-py3\.(?P<tested>\d{1,3}t?))?")
_PYTHONS = {"cp": "", "pp": "PyPy ", "gp": "GraalPy "}
_WORSE = {Verdict.PASS: 0, Verdict.INCOMPLETE: 1, Verdict.FAIL: 2}
_MARKS = {Tone.GOOD: "✓", Tone.BAD: "✕", Tone.UNSURE: "?", Tone.QUIET: "n/a"}
_LEGEND = (
    ("good", "✓", "passed"),
    ("faint", "✓", "passed within a longer order"),
    ("bad", "✕", "failed"),
    ("unsure", "?", "could not run"),
    ("blank", "·", "not tried"),
)
_LARGEST_GRID = 40


def cell_grid(result: Result) -> Markup:
    """Draw the cells, with a row for each system and a column for each Python."""
    places = grouped(_tiles(result).items(), lambda item: _place(item[0]))
    if not places:
        return Markup()
    pythons = sorted({python for _, python in places}, key=natural_order)
    rows = [tag("tr", tag("td"), [tag("th", python, scope="col") for python in pythons])]
    for system in dict.fromkeys(system for system, _ in places):
        squares = []
        for python in pythons:
            squares.append(tag("td", [tile for _, tile in places.get((system, python), ())]))
        rows.append(tag("tr", tag("th", system, scope="row"), squares))
    return tag("div.scroll", tag("table.cells", rows))


def _tiles(result: Result) -> dict[str, Markup]:
    """Make each cell's tile, those that ran first. It shows the worst of the cell's peer versions."""
    varied = varied_cells(result)
    tiles = {cell.cell: Markup() for cell in result.cells}
    for missing in result.not_run:
        tiles[missing.cell] = tag("span.tile.blank", "not run", title=missing.needs)
    worst_first = sorted(enumerate(result.cells), key=lambda item: -_WORSE[item[1].verdict])
    for number, cell in reversed(worst_first):
        if cell.cell not in varied:
            tiles[cell.cell] = _tile(cell, number, cell_depth(cell))
        elif cell.verdict is not Verdict.PASS:
            variation = varied[cell.cell]
            tiles[variation.cell] = _tile(cell, number, f"{variation.peer} {variation.version}")
    return {name: tile for name, tile in tiles.items() if name not in varied}


def _place(cell: str) -> tuple[str, str]:
    if not (found := _CELL.fullmatch(cell)):
        return cell, ""
    return found["system"], f"{_PYTHONS.get(found['kind'], found['kind'])}3.{found['tested'] or found['built']}"


def _tile(cell: Evidence, number: int, remark: str) -> Markup:
    word = cell_result(cell)
    words = joined(word, tag("small", "not run" if remark == word else remark))
    return tag(f"a.tile.{cell_tone(cell)}", words, href=f"#cell-{number}", title=cell_name(cell))


def order_grid(scenarios: Sequence[ScenarioRecord]) -> Markup:
    """Draw which pairs of modules passed: the row's is imported first. The diagonal is each module alone."""
    if not scenarios:
        return Markup()
    modules = _grid_modules([record for record in scenarios if record.order])
    worst = {}
    within: set[tuple[str, ...]] = set()  # the pairs that passed as part of a longer order
    for order, records in grouped(scenarios, lambda record: record.order).items():
        worst[order] = worst_record(records)
        if worst[order].status is Status.PASS:
            within.update(combinations([module for module in order if module in modules], 2))

    heads, rows, kinds = [], [], set()
    for number, first in enumerate(modules, 1):
        heads.append(tag("th", str(number), scope="col", title=first))
        squares = []
        for then in modules:
            order = (first,) if first == then else (first, then)
            kind, square = _square(order, worst.get(order), is_within=order in within)
            kinds.add(kind)
            squares.append(tag("td", square))
        rows.append(tag("tr", tag("th", first, tag("b", str(number)), scope="row"), squares))

    legend = [tag("span", tag(f"span.square.{kind}", mark), text) for kind, mark, text in _LEGEND if kind in kinds]
    return joined(
        tag("div.scroll", tag("table.orders", tag("tr", tag("th.corner", "first ↓  then →"), heads), rows)),
        tag("p.legend", legend, tag("span", tag("span.square.blank.alone"), "alone")),
        _scenario_list(scenarios),
    )


def _grid_modules(scenarios: Sequence[ScenarioRecord]) -> list[str]:
    """List the modules. Where they are too many, those at the start of a failing order are kept."""
    modules: dict[str, None] = {}
    failing: set[str] = set()
    for record in scenarios:
        modules.update(dict.fromkeys(record.order))
        if record.status.is_fault:
            failing.update(record.order[:2])
    if len(modules) <= _LARGEST_GRID:
        return list(modules)
    return sorted(modules, key=lambda module: module not in failing)[:_LARGEST_GRID]


def _square(order: tuple[str, ...], record: ScenarioRecord | None, *, is_within: bool) -> tuple[str, Markup]:
    """Give a square's kind in the legend, and its markup."""
    is_alone = len(order) == 1
    title = f"{order[0]} alone" if is_alone else ", then ".join(order)
    if record:
        tone = scenario_tone(record)
        kind, mark = str(tone), _MARKS[tone]
        title += f": {record.status} {scenario_outcome(record)}"
    elif is_within:
        kind, mark = "faint", "✓"
    else:
        kind, mark = "blank", "·"
    return kind, tag(f"span.square.{kind}.alone" if is_alone else f"span.square.{kind}", mark, title=title)


def _scenario_list(scenarios: Sequence[ScenarioRecord]) -> Markup:
    items = []
    for record in sorted(scenarios, key=lambda record: record.status is Status.PASS):
        badge = tag(f"span.badge.{scenario_tone(record)}", record.status)
        ending = tag("span.muted", scenario_outcome(record) or ENDINGS[record.ending])
        line = joined(badge, tag("code", scenario_name(record)), ending)
        drawing = timeline(record.timeline)
        items.append(tag("details.scenario", tag("summary", line), drawing) if drawing else tag("div.scenario", line))
    title = f"{count(len(scenarios), 'scenario')}, with shutdown timelines"
    return tag("details", tag("summary", title), items)
