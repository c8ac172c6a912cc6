"""The grid of cells, and the grid of import orders."""

import re
from collections.abc import Sequence
from itertools import combinations

from coimport.model.findings import Verdict
from coimport.model.results import Evidence, Result
from coimport.model.scenarios import ScenarioRecord, Status
from coimport.report import wording
from coimport.report.html.findings import timeline
from coimport.report.html.markup import Markup, joined, tag
from coimport.report.peer_versions import varied_cells
from coimport.report.rows import grouped
from coimport.report.wording import Tone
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
    """A cell's tile stands for its other peer versions too, and shows the worst of them."""
    varied = varied_cells(result)
    tiles = {each.cell: tag("span.tile.blank", "not run", title=each.needs) for each in result.not_run}
    for number, cell in sorted(enumerate(result.cells), key=lambda each: (_WORSE[each[1].verdict], -each[0])):
        if cell.cell not in varied:
            tiles[cell.cell] = _tile(cell, number, f"{cell.depth}{' + GPU' if cell.gpu else ''}")
        elif cell.verdict is not Verdict.PASS:
            tiles[varied[cell.cell][0]] = _tile(cell, number, " ".join(varied[cell.cell][1:]))
    ran_first = dict.fromkeys(name for name in (*(cell.cell for cell in result.cells), *tiles) if name in tiles)
    places = grouped((name for name in ran_first if name not in varied), _place)
    pythons = sorted({python for _, python in places}, key=wording.natural_order)
    head = tag("tr", tag("td"), (tag("th", python, scope="col") for python in pythons))
    rows = [
        tag(
            "tr",
            tag("th", system, scope="row"),
            (tag("td", (tiles[name] for name in places.get((system, python), ()))) for python in pythons),
        )
        for system in dict.fromkeys(system for system, _ in places)
    ]
    return tag("div.scroll", tag("table.cells", head, rows)) if rows else Markup()


def _place(cell: str) -> tuple[str, str]:
    if not (found := _CELL.fullmatch(cell)):
        return cell, ""
    return found["system"], f"{_PYTHONS.get(found['kind'], found['kind'])}3.{found['tested'] or found['built']}"


def _tile(cell: Evidence, number: int, remark: str) -> Markup:
    word = wording.cell_result(cell)
    words = joined(word, tag("small", "not run" if remark == word else remark))
    return tag(f"a.tile.{wording.tone_of_word(word)}", words, href=f"#cell-{number}", title=wording.cell_name(cell))


def order_grid(scenarios: Sequence[ScenarioRecord]) -> Markup:
    """Row, then column. The diagonal is each module alone."""
    if not scenarios:
        return Markup()
    modules = list(dict.fromkeys(module for record in scenarios for module in record.order))
    if len(modules) > _LARGEST_GRID:
        failing = {module for record in scenarios if record.status.is_fault for module in record.order[:2]}
        modules = sorted(modules, key=lambda module: module not in failing)[:_LARGEST_GRID]
    by_order = grouped(scenarios, lambda record: record.order)
    passing = [order for order, records in by_order.items() if wording.worst(records).status is Status.PASS]
    within = {pair for order in passing for pair in combinations([m for m in order if m in modules], 2)}
    shown = set()

    def square(first: str, then: str) -> Markup:
        order = (first,) if first == then else (first, then)
        name = f"{first} alone" if first == then else f"{first}, then {then}"
        if order in by_order:
            record = wording.worst(by_order[order])
            kind, mark = str(wording.scenario_tone(record)), _MARKS[wording.scenario_tone(record)]
            name = f"{name}: {record.status} {wording.scenario_outcome(record)}"
        else:
            kind, mark = ("faint", "✓") if order in within else ("blank", "·")
        shown.add(kind)
        return tag("td", tag(f"span.square.{kind}{'.alone' if first == then else ''}", mark, title=name))

    numbers = (tag("th", str(number), scope="col", title=module) for number, module in enumerate(modules, 1))
    rows = [
        tag("tr", tag("th", first, tag("b", str(number)), scope="row"), [square(first, then) for then in modules])
        for number, first in enumerate(modules, 1)
    ]
    legend = [tag("span", tag(f"span.square.{kind}", mark), text) for kind, mark, text in _LEGEND if kind in shown]
    return joined(
        tag("div.scroll", tag("table.orders", tag("tr", tag("th.corner", "first ↓  then →"), numbers), rows)),
        tag("p.legend", legend, tag("span", tag("span.square.blank.alone"), "alone")),
        _scenario_list(scenarios),
    )


def _scenario_list(scenarios: Sequence[ScenarioRecord]) -> Markup:
    items = []
    for record in sorted(scenarios, key=lambda record: record.status is Status.PASS):
        badge = tag(f"span.badge.{wording.scenario_tone(record)}", record.status)
        ending = tag("span.muted", wording.scenario_outcome(record) or wording.ENDINGS[record.ending])
        line = joined(badge, tag("code", wording.scenario_name(record)), ending)
        drawing = timeline(record.timeline)
        items.append(tag("details.scenario", tag("summary", line), drawing) if drawing else tag("div.scenario", line))
    title = f"{count(len(scenarios), 'scenario')}, with shutdown timelines"
    return tag("details", tag("summary", title), items)
