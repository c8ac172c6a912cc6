"""Puts the page together. It has no script and loads nothing."""

from collections.abc import Sequence
from importlib.resources import files

from coimport import __version__
from coimport.model.findings import Verdict
from coimport.model.ledger import LedgerEntry
from coimport.model.results import Evidence, Result
from coimport.report import ledger, tables
from coimport.report.html.findings import finding_card, gap_card
from coimport.report.html.grids import cell_grid, order_grid
from coimport.report.html.markup import Markup, joined, optional, prose, section, table, tag
from coimport.report.peer_versions import peer_version_tables
from coimport.report.rows import Row, Table
from coimport.report.tones import VERDICT_TONES
from coimport.report.wording.cells import cell_name, cell_result, cell_tone
from coimport.report.wording.findings import with_alike_folded
from coimport.report.wording.summary import (
    closing_notes,
    depth_words,
    extent,
    system_lines,
    system_words,
    tally,
    verdict_words,
)

_FILES_IN_VIEW = 20
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="color-scheme" content="light dark">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def render_html(result: Result) -> str:
    style = Markup(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    title = tag("title", f"coimport {result.command}: {verdict_words(result)}")
    findings = with_alike_folded(result.findings)
    systems = [tag("div", f"Ran on {system}") for system in system_lines(result)]
    body = tag(
        "main",
        _header(result),
        optional("div.card.notes", [tag("p", prose(note)) for note in closing_notes(result)]),
        section("Cells", cell_grid(result)),
        section("Findings", [finding_card(finding) for finding in findings if finding.waived is None]),
        section("Not checked", map(gap_card, result.incomplete)),
        section("Waivers", [finding_card(finding) for finding in findings if finding.waived is not None]),
        map(_table_section, (*tables.conclusions(result), *peer_version_tables(result))),
        _table_section(tables.test_commands_table(result.cells)),
        _release_files(result),
        _table_section(ledger.unloaded_modules_table(result)),
        section("Import orders", optional("div.card", order_grid(result.scenarios))),
        section("Each cell", _cells(result.cells)),
        section("Native binaries", optional("div.card", _binaries(() if result.cells else result.ledger))),
        _table_section(tables.contracts_table(result.contracts)),
        _table_section(tables.not_run_table(result)),
        _table_section(tables.ids_table(result.binaries)),
        _table_section(tables.wheels_table(result)),
        section("Not tried", optional("ul.muted", [tag("li", prose(line)) for line in tables.not_tried(result)])),
        tag("footer", systems or f"coimport {__version__}"),
    )
    page = tag("html", tag("head", _HEAD, title, tag("style", style)), tag("body", body), lang="en")
    return f"<!doctype html>\n{page}\n"


def _header(result: Result) -> Markup:
    commits = set()
    for cell in result.cells:
        if cell.source.commit:
            commit = f"commit {cell.source.commit[:12]}"
            commits.add(f"{commit}-dirty" if cell.source.dirty else commit)
    partial = "Some planned cells did not run, so this result cannot release a wheel." if result.partial else ""
    return tag(
        f"header.{VERDICT_TONES[result.verdict]}",
        tag("p.command", f"coimport {result.command}"),
        tag("h1", tag("span", verdict_words(result).capitalize()), " ", tag("small", tally(result))),
        tag("div.tags", [tag("span.tag", fact) for fact in (*extent(result), *sorted(commits))]),
        optional("p.muted", partial),
    )


def _cells(cells: Sequence[Evidence]) -> list[Markup]:
    """Fold every cell but the first that did not pass, or else the first."""
    blocking = [cell for cell in cells if cell.verdict is not Verdict.PASS]
    return [_cell(cell, number, is_open=cell is (blocking or cells)[0]) for number, cell in enumerate(cells)]


def _cell(cell: Evidence, number: int, *, is_open: bool) -> Markup:
    peers = [Row(None, (peer.name, peer.absent or ", ".join(peer.install))) for peer in cell.peers]
    wheels = []
    for wheel in cell.wheels:
        wheels.append(Row(None, (wheel.file, "exercised" if wheel.exercised else "imports only", wheel.sha256[:12])))
    parts = [
        tables.controls_table(cell.controls),
        tables.contracts_table(cell.contracts),
        Table("Peers", ("peer", "installed, or why not"), tuple(peers)),
        Table("Wheels", ("file", "tested", "SHA-256 starts"), tuple(wheels)),
        tables.ids_table(cell.binaries),
    ]
    summary = joined(
        tag(f"span.badge.{cell_tone(cell)}", cell_result(cell)),
        tag("b", cell_name(cell)),
        tag("span.muted", depth_words(cell.depth, cell.gpu)),
    )
    content = tag(
        "div",
        section("Import orders", order_grid(cell.scenarios), level="h4"),
        [section(part.title, table(part), level="h4") for part in parts],
        section("Native binaries", _binaries(cell.ledger), level="h4"),
        section("Test command that passed", optional("pre", cell.test_command), level="h4"),
        tag("p.muted", f"Ran on {system_words(cell.ran_on)}") if cell.ran_on else "",
        id=f"cell-{number}",  # a link to what is inside a closed <details> opens it
    )
    return tag("details.card.cell", tag("summary", summary), content, open="open" if is_open else "")


def _release_files(result: Result) -> Markup:
    listed = ledger.release_files_table(result)
    if len(listed.rows) <= _FILES_IN_VIEW:
        return _table_section(listed)
    counts = ledger.counts(ledger.release_files(result))
    return section(listed.title, tag("div.card", tag("details.ledger", tag("summary", counts), table(listed))))


def _binaries(entries: Sequence[LedgerEntry]) -> Markup:
    binaries = ledger.binaries_in(entries)
    if not binaries:
        return Markup()
    return tag("details.ledger", tag("summary", ledger.counts(binaries)), table(ledger.binaries_table(binaries)))


def _table_section(data: Table) -> Markup:
    return section(data.title, optional("div.card", table(data)))
