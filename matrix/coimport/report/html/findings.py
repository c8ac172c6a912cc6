"""The cards for findings and gaps, and the drawing of a shutdown timeline."""

from collections.abc import Collection, Sequence

from coimport.model.findings import Finding, Gap
from coimport.model.scenarios import Moment
from coimport.report import wording
from coimport.report.excerpts import Fate, stack_lines, timeline_stops
from coimport.report.html.markup import Markup, joined, prose, section, table, tag
from coimport.report.rows import Row, Table
from coimport.report.text import output_tail, users_frames
from coimport.report.wording import Tone


def finding_card(finding: Finding) -> Markup:
    finding, tone = wording.readable(finding), wording.tone_of(finding)
    order = f"import {', '.join(finding.order)}" if finding.order and not finding.observations else ""
    tags = [tag("code", finding.rule), *(tag("span.tag", text) for text in (finding.phase, order) if text)]
    observations = tuple(
        Row(
            Tone.BAD if each.failed else Tone.GOOD,
            ("fails" if each.failed else "passes", each.what, each.detail, each.rate),
        )
        for each in finding.observations
    )
    culprits = [tag("li", tag("b", wording.owner_of(each)), tag("code", each.file)) for each in finding.culprits]
    advice = [(label, prose(text)) for label, text in wording.advice_of(finding)]
    advice += [("reproduce", tag("pre.command", finding.reproduce))] if finding.reproduce else []
    story = joined(
        tag("p", prose(finding.mechanism)) if finding.mechanism else "",
        section("Culprits", tag("ol.culprits", culprits) if culprits else "", level="h4"),
    )
    drawing = section("Shutdown", timeline(finding.timeline, [each.file for each in finding.culprits]), level="h4")
    return tag(
        f"article.card.{tone}",
        tag("div.tags", tag(f"span.badge.{tone}", wording.label_of(finding)), tags),
        _headline(finding.message),
        tag("div.observations", table(Table("", ("result", "scenario", "detail", "rate"), observations))),
        tag("div.beside", tag("div", story), drawing) if drawing else story,
        _advice(advice),
        _folded("Python stack", users_frames(finding.python_stack)),
        _folded("Native stack", "\n".join(stack_lines(finding.stacks))),
        _folded("Output", output_tail(finding.output)),
    )


def gap_card(gap: Gap) -> Markup:
    return tag(
        "article.card.unsure",
        tag("div.tags", tag("span.badge.unsure", "incomplete"), tag("code", gap.cell) if gap.cell else ""),
        _headline(gap.message),
        _advice([("next", prose(gap.hint))] if gap.hint else []),
        _folded("Output", output_tail(gap.output)),
    )


def timeline(moments: Sequence[Moment], culprits: Collection[str] = ()) -> Markup:
    items, phase = [], None
    for stop in timeline_stops(moments, culprits):
        note = {Fate.DIED: "died here", Fate.UNREACHED: "never reached"}.get(stop.fate)
        label = tag("span.what", stop.label, tag("em", note) if note else "")
        when = tag("span.when", "" if stop.phase is phase else stop.phase)
        items.append(
            tag(f"li.{stop.fate}{'.folded' if stop.folded else ''}", when, tag("i", aria_hidden="true"), label)
        )
        phase = stop.phase
    return tag("ol.timeline", items) if items else Markup()


def _headline(message: str) -> Markup:
    first, _, rest = message.strip().partition("\n")
    return joined(tag("h3", prose(first)), tag("p.lines", prose(rest)) if rest else "")


def _advice(rows: Sequence[tuple[str, Markup]]) -> Markup:
    return tag("dl.advice", (joined(tag("dt", label), tag("dd", text)) for label, text in rows)) if rows else Markup()


def _folded(title: str, text: str) -> Markup:
    return tag("details", tag("summary", title), tag("pre", text)) if text.strip() else Markup()
