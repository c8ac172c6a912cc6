"""A result as GitHub-flavoured Markdown."""

import html
import re

from coimport.model.findings import Finding, Gap
from coimport.model.results import Result
from coimport.report import ledger, tables
from coimport.report.excerpts import Fate, stack_lines, timeline_stops
from coimport.report.rows import Table
from coimport.report.text import inert, one_line, output_tail, users_frames
from coimport.report.wording.findings import advice_of, label_of, owner_of, readable, with_alike_folded
from coimport.report.wording.summary import closing_notes, extent, system_lines, tally, verdict_words

# Inline markup, what starts a block, and what GitHub makes a link or an emoji of.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|^[-+=:]|(?<=\d)[.)](?= |$)|:(?=//|\w+:)|(?<=www)\.")
_SAFE_CODE = re.compile(r"(?!.*<[A-Za-z/!])[^|]+")
_FATES = {Fate.DONE: "ok    ", Fate.DIED: "DIED  ", Fate.UNREACHED: "-     "}


def render_markdown(result: Result, *, brief: bool = False) -> str:
    """Render a result. `brief` leaves out each finding's evidence and the list of binaries, to fit a size limit."""
    blocks = [
        f"## coimport {escaped(result.command)}: {verdict_words(result)}",
        f"**{escaped(tally(result))}**; {', '.join(extent(result))}.",
        "\n".join(f"- {prose(note)}" for note in closing_notes(result)),
    ]
    for finding in with_alike_folded(result.findings):
        blocks += _finding(readable(finding), brief)
    for gap in result.incomplete:
        blocks += _gap(gap, brief)
    for table in (*tables.conclusions(result), *tables.overview(result)):
        blocks += [f"### {escaped(table.title)}", _table(table)]
    if not brief:
        for cell, entries in ledger.ledgers(result):
            title = f"Every native binary in {cell}" if cell else "Every native binary"
            blocks.append(_details(html.escape(one_line(title)), _table(ledger.binaries_table(entries))))
    if limits := tables.not_tried(result):
        blocks += ["### Not tried", "\n".join(f"- {escaped(line)}" for line in limits)]
    for system in system_lines(result):
        blocks.append(f"Ran on {escaped(system)}.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(finding: Finding, brief: bool) -> list[str]:
    title = f"### {label_of(finding).capitalize()}: {escaped(finding.rule)}"
    blocks = [title, *map(escaped, finding.message.split("\n"))]
    if brief:
        return [*blocks, _facts(finding), _block(finding.reproduce)]
    stops = timeline_stops(finding.timeline, [culprit.file for culprit in finding.culprits])
    return [
        *blocks,
        observations_table(finding),
        escaped(finding.mechanism),
        _facts(finding),
        _block(finding.reproduce),
        _folded("Shutdown timeline", "\n".join(_FATES[stop.fate] + one_line(stop.label) for stop in stops)),
        _folded("Python stack", users_frames(finding.python_stack)),
        _folded("Native stack", "\n".join(stack_lines(finding.stacks))),
        _folded("Output", output_tail(finding.output)),
    ]


def _facts(finding: Finding) -> str:
    lines = []
    for culprit in finding.culprits:
        lines.append(f"- **culprit**: {escaped(owner_of(culprit))} {_code(culprit.file)}")
    if finding.order:
        lines.append(f"- **order**: {_code(', '.join(finding.order))}")
    if finding.phase:
        lines.append(f"- **phase**: {finding.phase}")
    for label, text in advice_of(finding):
        lines.append(f"- **{label}**: {prose(text)}")
    return "\n".join(lines)


def observations_table(finding: Finding) -> str:
    return _table(tables.observations_table(finding))


def _gap(gap: Gap, brief: bool) -> list[str]:
    heading = f"### Incomplete: {escaped(gap.cell)}" if gap.cell else "### Incomplete"
    blocks = [heading, escaped(gap.message)]
    if gap.hint:
        blocks.append(f"- **next**: {prose(gap.hint)}")
    if not brief:
        blocks.append(_folded("Output", output_tail(gap.output)))
    return blocks


def _table(table: Table) -> str:
    if not table.rows:
        return ""
    lines = [" | ".join(map(escaped, table.header)), " | ".join(["---"] * len(table.header))]
    for row in table.rows:
        lines.append(" | ".join(map(escaped, row.columns)))
    return "\n".join(f"| {line} |" for line in lines)


def escaped(text: str) -> str:
    return _escape(one_line(text))


def prose(text: str) -> str:
    """Escape a sentence. What is between a pair of backticks stays code, so that it can be copied."""
    parts = one_line(text).split("`")
    if len(parts) % 2 == 0 or not all(map(_SAFE_CODE.fullmatch, parts[1::2])):
        return escaped(text)
    parts[::2] = map(_escape, parts[::2])
    return "`".join(parts)


def _escape(line: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", line), quote=False)


def _code(text: str) -> str:
    return escaped(text) if re.search("[`<]", text) or not text.strip() else f"`{one_line(text)}`"


def _block(text: str) -> str:
    """Fence the text, unless something in it could close the fence or pass for HTML."""
    if not text.strip():
        return ""
    if re.search("```|<", safe := inert(text)):
        return f"<pre>{html.escape(safe, quote=False).replace(chr(10), '&#10;').replace('`', '&#96;')}</pre>"
    return f"```text\n{safe}\n```"


def _folded(title: str, text: str) -> str:
    return _details(title, _block(text)) if text.strip() else ""


def _details(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"
