"""Puts the page together. It has no script and loads nothing."""

from collections.abc import Sequence
from importlib.resources import files

from coimport import __version__
from coimport.model.findings import Verdict
from coimport.model.ledger import LedgerEntry
from coimport.model.results import Evidence, Result
from coimport.report import ledger, tables, wording
from coimport.report.html.findings import finding_card, gap_card
from coimport.report.html.grids import cell_grid, order_grid
from coimport.report.html.markup import Markup, joined, prose, section, table, tag
from coimport.report.peer_versions import peer_version_tables
from coimport.report.rows import Row, Table

_FILES_IN_VIEW = 20
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="color-scheme" content="light dark">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def render_html(result: Result) -> str:
    style = Markup(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    title = tag("title", f"coimport {result.command}: {wording.verdict_words(result)}")
    limits = [tag("li", prose(line)) for line in tables.not_tried(result)]
    binaries = "" if result.cells else _binaries(result.ledger)
    has_failure = any(cell.verdict is not Verdict.PASS for cell in result.cells)
    first_shown = next((cell for cell in result.cells if cell.verdict is not Verdict.PASS or not has_failure), None)
    findings = wording.shown(result.findings)
    body = tag(
        "main",
        _header(result),
        tag("div.card.notes", (tag("p", prose(note)) for note in result.notes)) if result.notes else "",
        section("Cells", cell_grid(result)),
        section("Findings", [finding_card(finding) for finding in findings if finding.waived is None]),
        section("Not checked", map(gap_card, result.incomplete)),
        section("Waivers", [finding_card(finding) for finding in findings if finding.waived is not None]),
        map(_table_section, (*tables.conclusions(result), *peer_version_tables(result))),
        _table_section(tables.test_commands_table(result.cells)),
        _release_files(result),
        _table_section(ledger.unloaded_modules_table(result)),
        section("Import orders", tag("div.card", order_grid(result.scenarios)) if result.scenarios else ""),
        section("Each cell", (_cell(cell, number, cell is first_shown) for number, cell in enumerate(result.cells))),
        section("Native binaries", tag("div.card", binaries) if binaries else ""),
        _table_section(tables.contracts_table(result.contracts)),
        _table_section(tables.not_run_table(result)),
        _table_section(tables.ids_table(result.binaries)),
        _table_section(tables.wheels_table(result)),
        section("Not tried", tag("ul.muted", limits) if limits else ""),
        tag("footer", [tag("div", f"Ran on {each}") for each in wording.systems(result)] or f"coimport {__version__}"),
    )
    page = tag("html", tag("head", _HEAD, title, tag("style", style)), tag("body", body), lang="en")
    return f"<!doctype html>\n{page}\n"


def _header(result: Result) -> Markup:
    sources = {cell.source.commit[:12] + ("-dirty" * cell.source.dirty) for cell in result.cells if cell.source.commit}
    facts = [*wording.extent(result), *(f"commit {source}" for source in sorted(sources))]
    partial = "Some planned cells did not run, so this result cannot release a wheel." if result.partial else ""
    return tag(
        f"header.{wording.VERDICT_TONES[result.verdict]}",
        tag("p.command", f"coimport {result.command}"),
        tag("h1", tag("span", wording.verdict_words(result).capitalize()), " ", tag("small", wording.tally(result))),
        tag("div.tags", (tag("span.tag", fact) for fact in facts)),
        tag("p.muted", partial) if partial else "",
    )


def _cell(cell: Evidence, number: int, is_open: bool) -> Markup:
    peers = [Row(None, (peer.name, peer.absent or ", ".join(peer.install))) for peer in cell.peers]
    wheels = [
        Row(None, (wheel.file, "exercised" if wheel.exercised else "imports only", wheel.sha256[:12]))
        for wheel in cell.wheels
    ]
    parts = [
        tables.controls_table(cell.controls),
        tables.contracts_table(cell.contracts),
        Table("Peers", ("peer", "installed, or why not"), tuple(peers)),
        Table("Wheels", ("file", "tested", "SHA-256 starts"), tuple(wheels)),
        tables.ids_table(cell.binaries),
    ]
    summary = joined(
        tag(f"span.badge.{wording.VERDICT_TONES[cell.verdict]}", cell.verdict),
        tag("b", wording.cell_name(cell)),
        tag("span.muted", wording.depth_words(cell.depth, cell.gpu)),
    )
    content = tag(
        "div",
        section("Import orders", order_grid(cell.scenarios), level="h4"),
        (section(part.title, table(part), level="h4") for part in parts),
        section("Native binaries", _binaries(cell.ledger or ()), level="h4"),
        section("Test command that passed", tag("pre", cell.test_command) if cell.test_command else "", level="h4"),
        tag("p.muted", f"Ran on {wording.system_words(cell.ran_on)}") if cell.ran_on else "",
        id=f"cell-{number}",  # a link to what is inside a closed <details> opens it
    )
    return tag("details.card.cell", tag("summary", summary), content, open="open" if is_open else "")


def _release_files(result: Result) -> Markup:
    listed = ledger.release_files_table(result)
    if len(listed.rows) <= _FILES_IN_VIEW:
        return _table_section(listed)
    counts = ledger.counts(each for each in result.ledger if each.is_release_file)
    return section(listed.title, tag("div.card", tag("details.ledger", tag("summary", counts), table(listed))))


def _binaries(entries: Sequence[LedgerEntry]) -> Markup:
    binaries = [each for each in entries if not each.is_release_file]
    whole = table(ledger.binaries_table(binaries))
    return tag("details.ledger", tag("summary", ledger.counts(binaries)), whole) if binaries else Markup()


def _table_section(data: Table) -> Markup:
    return section(data.title, tag("div.card", table(data)) if data.rows else "")
