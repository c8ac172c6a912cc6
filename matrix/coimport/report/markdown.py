"""A result as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Sequence

from coimport.model.findings import Finding, Gap
from coimport.model.results import Result
from coimport.report import tables, wording
from coimport.report.excerpts import Fate, stack_lines, timeline_stops
from coimport.report.text import inert, one_line, output_tail

# Inline markup, what starts a block, and what GitHub makes a link or an emoji of.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|^[-+=:]|(?<=\d)[.)](?= |$)|:(?=//|\w+:)|(?<=www)\.")
_FATES = {Fate.DONE: "ok    ", Fate.DIED: "DIED  ", Fate.UNREACHED: "-     "}


def render_markdown(result: Result, *, brief: bool = False) -> str:
    """`brief` leaves out each finding's evidence, for a place with a size limit."""
    blocks = [
        f"## coimport {_text(result.command)}: {wording.verdict_words(result)}",
        f"**{wording.tally(result).capitalize()}**; {', '.join(wording.extent(result))}.",
    ]
    for finding in result.findings:
        blocks += _finding(finding, brief)
    for gap in result.incomplete:
        blocks += _gap(gap, brief)
    for table in tables.overview(result):
        blocks += [f"### {table.title}", _table(table.header, [row.columns for row in table.rows])]
    if limits := tables.not_tried(result):
        blocks += ["### Not tried", "\n".join(f"- {_text(line)}" for line in limits)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(finding: Finding, brief: bool) -> list[str]:
    blocks = [f"### {wording.label_of(finding).capitalize()}: {_text(finding.rule)}", _text(finding.message)]
    facts = [f"- **culprit**: {_text(wording.owner_of(each))} {_code(each.file)}" for each in finding.culprits]
    facts += [f"- **order**: {_code(', '.join(finding.order))}"] if finding.order else []
    facts += [f"- **phase**: {finding.phase}"] if finding.phase else []
    facts += [f"- **{label}**: {_text(text)}" for label, text in wording.advice_of(finding)]
    if brief:
        return [*blocks, "\n".join(facts), _block(finding.reproduce)]
    rows = [("fails" if each.failed else "passes", each.what, each.detail, each.rate) for each in finding.observations]
    stops = timeline_stops(finding.timeline, [culprit.file for culprit in finding.culprits])
    return [
        *blocks,
        _table(("result", "scenario", "detail", "rate"), rows),
        _text(finding.mechanism),
        "\n".join(facts),
        _block(finding.reproduce),
        _folded("Shutdown timeline", "\n".join(_FATES[stop.fate] + one_line(stop.label) for stop in stops)),
        _folded("Stack", "\n".join(stack_lines(finding.stacks))),
        _folded("Output", output_tail(finding.output)),
    ]


def _gap(gap: Gap, brief: bool) -> list[str]:
    heading = f"### Incomplete: {_text(gap.cell)}" if gap.cell else "### Incomplete"
    hint = f"- **next**: {_text(gap.hint)}" if gap.hint else ""
    return [heading, _text(gap.message), hint, "" if brief else _folded("Output", output_tail(gap.output))]


def _table(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *(tuple(map(_text, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _text(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", one_line(text)), quote=False)


def _code(text: str) -> str:
    return _text(text) if re.search("[`<]", text) or not text.strip() else f"`{one_line(text)}`"


def _block(text: str) -> str:
    """A fence where nothing in the text could close it or pass for HTML."""
    if not text.strip():
        return ""
    if re.search("```|<", safe := inert(text)):
        return f"<pre>{html.escape(safe, quote=False).replace(chr(10), '&#10;').replace('`', '&#96;')}</pre>"
    return f"```text\n{safe}\n```"


def _folded(title: str, text: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{_block(text)}\n\n</details>" if text.strip() else ""
