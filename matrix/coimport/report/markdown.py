"""A result as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Sequence

from coimport.model.findings import Finding, Gap
from coimport.model.results import Result
from coimport.report import ledger, tables, wording
from coimport.report.excerpts import Fate, stack_lines, timeline_stops
from coimport.report.text import inert, one_line, output_tail, users_frames

# Inline markup, what starts a block, and what GitHub makes a link or an emoji of.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|^[-+=:]|(?<=\d)[.)](?= |$)|:(?=//|\w+:)|(?<=www)\.")
_FATES = {Fate.DONE: "ok    ", Fate.DIED: "DIED  ", Fate.UNREACHED: "-     "}


def render_markdown(result: Result, *, brief: bool = False) -> str:
    """`brief` leaves out each finding's evidence and the list of binaries, for a place with a size limit."""
    blocks = [
        f"## coimport {escaped(result.command)}: {wording.verdict_words(result)}",
        f"**{escaped(wording.tally(result))}**; {', '.join(wording.extent(result))}.",
        "\n".join(f"- {prose(note)}" for note in result.notes),
    ]
    for finding in wording.shown(result.findings):
        blocks += _finding(wording.readable(finding), brief)
    for gap in result.incomplete:
        blocks += _gap(gap, brief)
    for table in (*tables.conclusions(result), *tables.overview(result)):
        blocks += [f"### {escaped(table.title)}", _table(table.header, [row.columns for row in table.rows])]
    for cell, entries in () if brief else ledger.ledgers(result):
        table, title = ledger.binaries_table(entries), f"Every native binary{f' in {cell}' if cell else ''}"
        blocks.append(_details(html.escape(one_line(title)), _table(table.header, [row.columns for row in table.rows])))
    if limits := tables.not_tried(result):
        blocks += ["### Not tried", "\n".join(f"- {escaped(line)}" for line in limits)]
    blocks += [f"Ran on {escaped(each)}." for each in wording.systems(result)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(finding: Finding, brief: bool) -> list[str]:
    title = f"### {wording.label_of(finding).capitalize()}: {escaped(finding.rule)}"
    blocks = [title, *map(escaped, finding.message.split("\n"))]
    facts = [f"- **culprit**: {escaped(wording.owner_of(each))} {_code(each.file)}" for each in finding.culprits]
    facts += [f"- **order**: {_code(', '.join(finding.order))}"] if finding.order else []
    facts += [f"- **phase**: {finding.phase}"] if finding.phase else []
    facts += [f"- **{label}**: {prose(text)}" for label, text in wording.advice_of(finding)]
    if brief:
        return [*blocks, "\n".join(facts), _block(finding.reproduce)]
    stops = timeline_stops(finding.timeline, [culprit.file for culprit in finding.culprits])
    return [
        *blocks,
        observations_table(finding),
        escaped(finding.mechanism),
        "\n".join(facts),
        _block(finding.reproduce),
        _folded("Shutdown timeline", "\n".join(_FATES[stop.fate] + one_line(stop.label) for stop in stops)),
        _folded("Python stack", users_frames(finding.python_stack)),
        _folded("Native stack", "\n".join(stack_lines(finding.stacks))),
        _folded("Output", output_tail(finding.output)),
    ]


def observations_table(finding: Finding) -> str:
    rows = [("fails" if each.failed else "passes", each.what, each.detail, each.rate) for each in finding.observations]
    return _table(("result", "scenario", "detail", "rate"), rows)


def _gap(gap: Gap, brief: bool) -> list[str]:
    heading = f"### Incomplete: {escaped(gap.cell)}" if gap.cell else "### Incomplete"
    hint = f"- **next**: {prose(gap.hint)}" if gap.hint else ""
    return [heading, escaped(gap.message), hint, "" if brief else _folded("Output", output_tail(gap.output))]


def _table(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    lines = [tuple(map(escaped, header)), ("---",) * len(header), *(tuple(map(escaped, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def escaped(text: str) -> str:
    return _escape(one_line(text))


def prose(text: str) -> str:
    """What is between a pair of backticks stays code, so that it can be copied."""
    parts = one_line(text).split("`")
    if len(parts) % 2 == 0 or not all(re.fullmatch(r"(?!.*<[A-Za-z/!])[^|]+", part) for part in parts[1::2]):
        return escaped(text)
    return "".join(f"`{part}`" if index % 2 else _escape(part) for index, part in enumerate(parts))


def _escape(line: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", line), quote=False)


def _code(text: str) -> str:
    return escaped(text) if re.search("[`<]", text) or not text.strip() else f"`{one_line(text)}`"


def _block(text: str) -> str:
    """A fence where nothing in the text could close it or pass for HTML."""
    if not text.strip():
        return ""
    if re.search("```|<", safe := inert(text)):
        return f"<pre>{html.escape(safe, quote=False).replace(chr(10), '&#10;').replace('`', '&#96;')}</pre>"
    return f"```text\n{safe}\n```"


def _folded(title: str, text: str) -> str:
    return _details(title, _block(text)) if text.strip() else ""


def _details(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"
