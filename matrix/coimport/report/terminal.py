"""A result as lines for a terminal: the tables, then the findings, then the verdict."""

import textwrap
from collections.abc import Sequence

from coimport.model.findings import Finding, Gap
from coimport.model.results import Result
from coimport.report import tables, wording
from coimport.report.excerpts import Fate, stack_lines, timeline_stops
from coimport.report.layout import STYLES, Line, Span, columns, hanging
from coimport.report.rows import Table
from coimport.report.text import one_line, output_tail, users_frames, visible
from coimport.report.wording import Tone

_UNWRAPPED = 10**6
_FATES = {Fate.DONE: ("ok      ", "green"), Fate.DIED: ("DIED >  ", "bold red"), Fate.UNREACHED: ("-       ", "dim")}


def overview_lines(result: Result, width: int) -> list[Line]:
    lines = [line for table in tables.overview(result) for line in [*_table(table, width), []]]
    if limits := tables.not_tried(result):
        lines += [
            [("Not tried", "bold")],
            *(line for each in limits for line in hanging([("  ", "")], each, width)),
            [],
        ]
    ran_on = [line for each in wording.systems(result) for line in hanging([("Ran on ", "dim")], each, width, "dim")]
    return [*lines, *ran_on, []] if ran_on else lines


def outcome_lines(result: Result, width: int) -> list[Line]:
    blocks = [finding_lines(finding, width) for finding in wording.shown(result.findings)]
    blocks += [gap_lines(gap, width) for gap in result.incomplete]
    blocks += [_table(table, width) for table in tables.conclusions(result)]
    blocks += [[line for note in result.notes for line in hanging([], note, width)]] if result.notes else []
    style = f"bold {STYLES[wording.VERDICT_TONES[result.verdict]]}"
    summary = f"{wording.tally(result)}; {', '.join(wording.extent(result))}"
    verdict = hanging([(wording.verdict_words(result), style), (": ", "")], summary, width)
    return [line for block in blocks for line in [*block, []]] + verdict


def finding_lines(finding: Finding, width: int) -> list[Line]:
    finding = wording.readable(finding)
    heading = f"{wording.label_of(finding)}[{one_line(finding.rule)}]"
    culprits = [[(wording.owner_of(each), "bold"), (each.file, "cyan")] for each in finding.culprits]
    advice = [line for label, text in wording.advice_of(finding) for line in hanging(_label(label), text, width)]
    paragraphs = [
        _headline((heading, STYLES[wording.tone_of(finding)]), finding.message, width),
        _observations(finding, width),
        (hanging([("  ", "")], finding.mechanism, width) if finding.mechanism else [])
        + columns(culprits, _UNWRAPPED, 4),
        _timeline(finding),
        _block("Python stack", textwrap.dedent(users_frames(finding.python_stack)).strip("\n").splitlines()),
        _block("native stack", stack_lines(finding.stacks)),
        _output(finding.output),
        advice + _block("reproduce", [finding.reproduce] if finding.reproduce else [], "cyan"),
    ]
    return [line for paragraph in paragraphs if paragraph for line in [[], *paragraph]][1:]


def gap_lines(gap: Gap, width: int, label: str = "incomplete", tone: Tone = Tone.UNSURE) -> list[Line]:
    heading = f"{label}[{one_line(gap.cell)}]" if gap.cell else f"{label}:"
    hint = hanging(_label("next"), gap.hint, width) if gap.hint else []
    return _headline((heading, STYLES[tone]), gap.message, width) + _output(gap.output) + hint


def _table(table: Table, width: int) -> list[Line]:
    has_header = table.is_grid or len(table.header) > 4
    rows: list[list[Span]] = [[(name, "dim") for name in table.header]] if has_header else []
    for row in table.rows:
        tones = [row.tone, *(wording.tone_of_word(text) if table.is_grid else None for text in row.columns[1:])]
        rows.append([(text, STYLES[tone]) for text, tone in zip(row.columns, tones, strict=True)])
    is_a_line_each = table.header[-2:] == ("file", "why")  # a file's name leaves too little room to wrap in
    return [[(one_line(table.title), "bold")], *columns(rows, _UNWRAPPED if is_a_line_each else width)]


def _headline(heading: Span, message: str, width: int) -> list[Line]:
    """The message's first line stays whole, so that it can be searched for; the terminal folds it."""
    first, _, rest = visible(message).strip().partition("\n")
    gap = " " if heading[0].endswith(":") else "  "
    return [[heading, (gap, ""), (first, "bold")], *(hanging([("  ", "")], rest, width) if rest else [])]


def _observations(finding: Finding, width: int) -> list[Line]:
    rows, last = [], ""
    for each in finding.observations:
        detail = "the same" if each.failed and each.detail and each.detail == last else each.detail
        result = ("fails", STYLES[Tone.BAD]) if each.failed else ("passes", STYLES[Tone.GOOD])
        words = f"{detail} ({each.rate})" if detail and each.rate else detail or each.rate
        rows.append([result, (each.what, ""), (words, "")])
        last = each.detail
    if not rows and finding.order:
        phase = f"in {finding.phase}" if finding.phase else ""
        rows = [[("seen", "dim"), (f"import {', '.join(finding.order)}", ""), (phase, "")]]
    elif finding.phase:
        rows.append([("phase", "dim"), (finding.phase, ""), ("", "")])
    return columns(rows, width, aligned=width // 3)


def _timeline(finding: Finding) -> list[Line]:
    stops = timeline_stops(finding.timeline, [culprit.file for culprit in finding.culprits])
    return [
        [
            *_label("" if index else "shutdown"),
            _FATES[stop.fate],
            (one_line(stop.label), {Fate.DIED: "bold", Fate.UNREACHED: "dim"}.get(stop.fate, "")),
        ]
        for index, stop in enumerate(stops)
    ]


def _output(output: str) -> list[Line]:
    return _block("output", [f"| {line}" for line in output_tail(output).split("\n")] if output.strip() else [], "dim")


def _block(label: str, texts: Sequence[str], style: str = "") -> list[Line]:
    """Lines that are never wrapped."""
    lines = [line for text in texts for line in visible(text).split("\n")]
    return [[*_label("" if index else label), (line, style)] for index, line in enumerate(lines)]


def _label(label: str) -> Line:
    return [(f"  {label:<14}", "bold")]
