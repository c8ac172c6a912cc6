"""The cards for findings and gaps, and the drawing of a shutdown timeline."""

from collections.abc import Collection, Sequence

from coimport.model.attempts import Moment
from coimport.model.findings import Finding, Gap
from coimport.report import tables
from coimport.report.excerpts import Fate, stack_lines, timeline_stops
from coimport.report.html.markup import Markup, joined, optional, prose, section, table, tag
from coimport.report.text import output_tail, users_frames
from coimport.report.wording.findings import advice_of, label_of, owner_of, readable, tone_of


def finding_card(finding: Finding) -> Markup:
    finding, tone = readable(finding), tone_of(finding)
    advice = [(label, prose(text)) for label, text in advice_of(finding)]
    if finding.reproduce:
        advice.append(("reproduce", tag("pre.command", finding.reproduce)))
    return tag(
        f"article.card.{tone}",
        tag("div.tags", tag(f"span.badge.{tone}", label_of(finding)), _tags(finding)),
        _headline(finding.message),
        tag("div.observations", table(tables.observations_table(finding))),
        _cause(finding),
        _advice(advice),
        _folded("Python stack", users_frames(finding.python_stack)),
        _folded("Native stack", "\n".join(stack_lines(finding.stacks))),
        _folded("Output", output_tail(finding.output)),
    )


def _tags(finding: Finding) -> list[Markup]:
    tags = [tag("code", finding.rule)]
    if finding.phase:
        tags.append(tag("span.tag", finding.phase))
    if finding.order and not finding.observations:
        tags.append(tag("span.tag", f"import {', '.join(finding.order)}"))
    return tags


def _cause(finding: Finding) -> Markup:
    """Show the mechanism and the culprits, beside the shutdown timeline if there is one."""
    story = []
    if finding.mechanism:
        story.append(tag("p", prose(finding.mechanism)))
    culprits = []
    for culprit in finding.culprits:
        culprits.append(tag("li", tag("b", owner_of(culprit)), tag("code", culprit.file)))
    story.append(section("Culprits", optional("ol.culprits", culprits), level="h4"))
    drawing = timeline(finding.timeline, [culprit.file for culprit in finding.culprits])
    if not drawing:
        return joined(story)
    return tag("div.beside", tag("div", story), section("Shutdown", drawing, level="h4"))


def gap_card(gap: Gap) -> Markup:
    return tag(
        "article.card.unsure",
        tag("div.tags", tag("span.badge.unsure", "incomplete"), optional("code", gap.cell or "")),
        _headline(gap.message),
        _advice([("next", prose(gap.hint))] if gap.hint else []),
        _folded("Output", output_tail(gap.output)),
    )


def timeline(moments: Sequence[Moment], culprits: Collection[str] = ()) -> Markup:
    items = []
    last_phase = None
    for stop in timeline_stops(moments, culprits):
        note = {Fate.DIED: "died here", Fate.UNREACHED: "never reached"}.get(stop.fate, "")
        when = tag("span.when", "" if stop.phase is last_phase else stop.phase)
        what = tag("span.what", stop.label, optional("em", note))
        kind = f"{stop.fate}.folded" if stop.folded else stop.fate
        items.append(tag(f"li.{kind}", when, tag("i", aria_hidden="true"), what))
        last_phase = stop.phase
    return optional("ol.timeline", items)


def _headline(message: str) -> Markup:
    first, _, rest = message.strip().partition("\n")
    return joined(tag("h3", prose(first)), optional("p.lines", prose(rest)))


def _advice(rows: Sequence[tuple[str, Markup]]) -> Markup:
    return optional("dl.advice", [joined(tag("dt", label), tag("dd", text)) for label, text in rows])


def _folded(title: str, text: str) -> Markup:
    return tag("details", tag("summary", title), tag("pre", text)) if text.strip() else Markup()
