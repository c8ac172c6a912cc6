"""A result as lines for a terminal: the tables, then the findings, then the verdict."""

import textwrap
from collections.abc import Sequence

from coimport.model.findings import Finding, Gap
from coimport.model.results import Result
from coimport.report import tables
from coimport.report.excerpts import Fate, stack_lines, timeline_stops
from coimport.report.layout import STYLES, Line, Span, columns, hanging
from coimport.report.rows import Table
from coimport.report.text import one_line, output_tail, users_frames, visible
from coimport.report.tones import VERDICT_TONES, Tone
from coimport.report.wording.findings import advice_of, label_of, owner_of, readable, tone_of, with_alike_folded
from coimport.report.wording.summary import closing_notes, extent, system_lines, tally, verdict_words

_UNWRAPPED = 10**6
_FATES = {Fate.DONE: ("ok      ", "green"), Fate.DIED: ("DIED >  ", "bold red"), Fate.UNREACHED: ("-       ", "dim")}


def overview_lines(result: Result, width: int) -> list[Line]:
    blocks = [_table(table, width) for table in tables.overview(result)]
    if limits := tables.not_tried(result):
        blocks.append([[("Not tried", "bold")], *_paragraphs([("  ", "")], limits, width)])
    blocks.append(_paragraphs([("Ran on ", "dim")], system_lines(result), width, "dim"))
    return _spaced(blocks)


def outcome_lines(result: Result, width: int) -> list[Line]:
    blocks = []
    for finding in with_alike_folded(result.findings):
        blocks.append(finding_lines(finding, width))
    for gap in result.incomplete:
        blocks.append(gap_lines(gap, width))
    for table in tables.conclusions(result):
        blocks.append(_table(table, width))
    blocks.append(_paragraphs([], closing_notes(result), width))

    style = f"bold {STYLES[VERDICT_TONES[result.verdict]]}"
    summary = f"{tally(result)}; {', '.join(extent(result))}"
    return _spaced(blocks) + hanging([(verdict_words(result), style), (": ", "")], summary, width)


def finding_lines(finding: Finding, width: int) -> list[Line]:
    finding = readable(finding)
    heading = f"{label_of(finding)}[{one_line(finding.rule)}]"
    blocks = [
        _headline((heading, STYLES[tone_of(finding)]), finding.message, width),
        _observations(finding, width),
        _cause(finding, width),
        _timeline(finding),
        _block("Python stack", textwrap.dedent(users_frames(finding.python_stack)).strip("\n").splitlines()),
        _block("native stack", stack_lines(finding.stacks)),
        _output(finding.output),
        _advice(finding, width),
    ]
    return _spaced(blocks)[:-1]


def gap_lines(gap: Gap, width: int, label: str = "incomplete", tone: Tone = Tone.UNSURE) -> list[Line]:
    heading = f"{label}[{one_line(gap.cell)}]" if gap.cell else f"{label}:"
    lines = _headline((heading, STYLES[tone]), gap.message, width) + _output(gap.output)
    if gap.hint:
        lines += hanging(_label("next"), gap.hint, width)
    return lines


def _spaced(blocks: Sequence[list[Line]]) -> list[Line]:
    """Put an empty line after each block that has any."""
    lines: list[Line] = []
    for block in blocks:
        if block:
            lines += [*block, []]
    return lines


def _paragraphs(lead: Line, texts: Sequence[str], width: int, style: str = "") -> list[Line]:
    lines = []
    for text in texts:
        lines += hanging(lead, text, width, style)
    return lines


def _table(table: Table, width: int) -> list[Line]:
    rows: list[list[Span]] = []
    if table.is_grid or len(table.header) > 4:
        rows.append([(name, "dim") for name in table.header])
    for row in table.rows:
        styles = [""] * (len(row.columns) - 1)
        if table.is_grid:
            styles = [STYLES[tone or Tone.QUIET] for tone in row.grid_tones]
        rows.append(list(zip(row.columns, [STYLES[row.tone], *styles], strict=True)))
    return [[(one_line(table.title), "bold")], *columns(rows, _UNWRAPPED if table.lists_files else width)]


def _headline(heading: Span, message: str, width: int) -> list[Line]:
    # The message's first line stays whole, so that it can be searched for; the terminal folds it.
    first, _, rest = visible(message).strip().partition("\n")
    space = " " if heading[0].endswith(":") else "  "
    lines = [[heading, (space, ""), (first, "bold")]]
    if rest:
        lines += hanging([("  ", "")], rest, width)
    return lines


def _observations(finding: Finding, width: int) -> list[Line]:
    rows = []
    last_detail = ""
    for seen in finding.observations:
        words = seen.detail
        if seen.failed and words and words == last_detail:
            words = "the same"
        if seen.rate:
            words = f"{words} ({seen.rate})" if words else seen.rate
        result = ("fails", STYLES[Tone.BAD]) if seen.failed else ("passes", STYLES[Tone.GOOD])
        rows.append([result, (seen.what, ""), (words, "")])
        last_detail = seen.detail
    if not rows and finding.order:
        phase = f"in {finding.phase}" if finding.phase else ""
        rows = [[("seen", "dim"), (f"import {', '.join(finding.order)}", ""), (phase, "")]]
    elif finding.phase:
        rows.append([("phase", "dim"), (finding.phase, ""), ("", "")])
    return columns(rows, width, aligned=width // 3)


def _cause(finding: Finding, width: int) -> list[Line]:
    lines = []
    if finding.mechanism:
        lines += hanging([("  ", "")], finding.mechanism, width)
    culprits = [[(owner_of(culprit), "bold"), (culprit.file, "cyan")] for culprit in finding.culprits]
    return lines + columns(culprits, _UNWRAPPED, indent=4)


def _advice(finding: Finding, width: int) -> list[Line]:
    lines = []
    for label, text in advice_of(finding):
        lines += hanging(_label(label), text, width)
    if finding.reproduce:
        lines += _block("reproduce", [finding.reproduce], "cyan")
    return lines


def _timeline(finding: Finding) -> list[Line]:
    lines: list[Line] = []
    for stop in timeline_stops(finding.timeline, [culprit.file for culprit in finding.culprits]):
        style = {Fate.DIED: "bold", Fate.UNREACHED: "dim"}.get(stop.fate, "")
        lines.append([*_label("" if lines else "shutdown"), _FATES[stop.fate], (one_line(stop.label), style)])
    return lines


def _output(output: str) -> list[Line]:
    if not output.strip():
        return []
    return _block("output", [f"| {line}" for line in output_tail(output).split("\n")], "dim")


def _block(label: str, texts: Sequence[str], style: str = "") -> list[Line]:
    """Put lines after a label, and never wrap them."""
    lines = []
    for text in texts:
        for line in visible(text).split("\n"):
            lines.append([*_label(label), (line, style)])
            label = ""
    return lines


def _label(label: str) -> Line:
    return [(f"  {label:<14}", "bold")]
