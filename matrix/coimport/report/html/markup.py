"""Builds HTML so that every plain string is escaped, with no way to forget."""

import html
from collections.abc import Iterable

from coimport.report.rows import Table
from coimport.report.text import one_line, visible
from coimport.report.wording import tone_of_word


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *children: str | Iterable[str], **attributes: str) -> Markup:
    """`name` may carry classes, as in "div.card.bad". Underscores in an attribute's name become hyphens."""
    element, *classes = name.split(".")
    attributes = {"class": " ".join(classes), **attributes}
    opening = "".join(f' {k.replace("_", "-")}="{html.escape(one_line(v))}"' for k, v in attributes.items() if v)
    return Markup(f"<{element}{opening}>{joined(*children)}</{element}>")


def joined(*children: str | Iterable[str]) -> Markup:
    parts = (part for child in children for part in ([child] if isinstance(child, str) else child))
    return Markup("".join(part if isinstance(part, Markup) else _escaped(part) for part in parts))


def _escaped(text: str) -> str:
    # The page may be printed to a CI log, where a line that starts with `::` is a command.
    return html.escape(visible(text), quote=False).replace("\n", "&#10;")


def prose(text: str) -> Markup:
    """Shows what is between a pair of backticks as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return joined(text)
    return joined(tag("code", part) if index % 2 else part for index, part in enumerate(parts))


def section(title: str, *children: str | Iterable[str], level: str = "h2") -> Markup:
    """Nothing at all, if it has no content."""
    content = joined(*children)
    return tag("section", tag(level, title), content) if content else Markup()


def table(data: Table) -> Markup:
    rows = [
        tag(
            "tr",
            tag("td", tag(f"span.badge.{row.tone}" if row.tone else "code", row.columns[0])),
            (tag("td", _verdict(text) if data.is_grid else prose(text)) for text in row.columns[1:]),
        )
        for row in data.rows
    ]
    head = tag("thead", tag("tr", (tag("th", name, scope="col") for name in data.header)))
    kind = ".grid" if data.is_grid else ".files" if data.header[-2:] == ("file", "why") else ""
    return tag(f"table.rows{kind}", head, tag("tbody", rows)) if rows else Markup()


def _verdict(word: str) -> Markup:
    return tag("span.muted" if word == "-" else f"span.badge.{tone_of_word(word)}", word)
