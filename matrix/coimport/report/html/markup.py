"""Builds HTML so that every plain string is escaped, with no way to forget."""

import html
from collections.abc import Iterable

from coimport.report.rows import Row, Table
from coimport.report.text import one_line, visible


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *children: str | Iterable[str], **attributes: str) -> Markup:
    """Make an element. `name` may carry classes, as in "div.card.bad". An attribute's underscores become hyphens."""
    element, *classes = name.split(".")
    opening = element
    for attribute, value in {"class": " ".join(classes), **attributes}.items():
        if value:
            opening += f' {attribute.replace("_", "-")}="{html.escape(one_line(value))}"'
    return Markup(f"<{opening}>{joined(*children)}</{element}>")


def optional(name: str, *children: str | Iterable[str]) -> Markup:
    """Make an element, or nothing at all if it would be empty."""
    content = joined(*children)
    return tag(name, content) if content else Markup()


def joined(*children: str | Iterable[str]) -> Markup:
    parts: list[str] = []
    for child in children:
        if isinstance(child, Markup):
            parts.append(child)
        elif isinstance(child, str):
            parts.append(_escaped(child))
        else:
            parts.append(joined(*child))
    return Markup("".join(parts))


def _escaped(text: str) -> str:
    # The page may be printed to a CI log, where a line that starts with `::` is a command.
    return html.escape(visible(text), quote=False).replace("\n", "&#10;")


def prose(text: str) -> Markup:
    """Show what is between a pair of backticks as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return joined(text)
    parts[1::2] = [tag("code", code) for code in parts[1::2]]
    return joined(parts)


def section(title: str, *children: str | Iterable[str], level: str = "h2") -> Markup:
    """Make a section under a heading, or nothing at all if it has no content."""
    content = joined(*children)
    return tag("section", tag(level, title), content) if content else Markup()


def table(data: Table) -> Markup:
    if not data.rows:
        return Markup()
    name = "table.rows"
    if data.is_grid:
        name += ".grid"
    if data.lists_files:
        name += ".files"
    head = tag("thead", tag("tr", [tag("th", title, scope="col") for title in data.header]))
    return tag(name, head, tag("tbody", map(_row, data.rows)))


def _row(row: Row) -> Markup:
    first, *others = row.columns
    cells = [tag(f"span.badge.{row.tone}" if row.tone else "code", first)]
    if row.grid_tones:
        for word, tone in zip(others, row.grid_tones, strict=True):
            cells.append(tag(f"span.badge.{tone}" if tone else "span.muted", word))
    else:
        cells += map(prose, others)
    return tag("tr", [tag("td", cell) for cell in cells])
