"""Styled lines for a terminal: wrapping that never splits a word, and aligned columns."""

import re
import textwrap
from collections.abc import Sequence
from typing import TextIO

from coimport.report.text import inert, one_line, visible
from coimport.report.tones import Tone

Span = tuple[str, str]  # text, and a style in rich's words
Line = list[Span]

STYLES: dict[Tone | None, str] = {
    Tone.GOOD: "green",
    Tone.BAD: "bold red",
    Tone.UNSURE: "yellow",
    Tone.QUIET: "dim",
    None: "",
}
_NARROWEST_PROSE = 30


def hanging(lead: Line, text: str, width: int, style: str = "") -> list[Line]:
    """Put `text` after `lead`, and continue it under its own start. A word longer than the line overflows, whole."""
    indent = _length(lead)
    lines = []
    for paragraph in visible(text).strip("\n").split("\n"):
        for piece in _wrap(paragraph, max(width - indent, _NARROWEST_PROSE)):
            lines.append([*lead, (piece, style)])
            lead = [(" " * indent, "")]
    return lines


def _length(line: Line) -> int:
    return sum(len(text) for text, _ in line)


def _wrap(paragraph: str, width: int) -> list[str]:
    if paragraph.startswith(" ") or len(paragraph) <= width:  # an indented line is a list item or code
        return [paragraph]
    # What is in backticks is there to be copied, so its spaces are hidden from the wrapper.
    glued = re.sub("`[^`]*`", lambda code: code[0].replace(" ", "\0"), paragraph)
    lines = textwrap.wrap(glued, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines] or [""]


def columns(rows: Sequence[Sequence[Span]], width: int, indent: int = 2, aligned: int = 72) -> list[Line]:
    """Align texts up to `aligned` long. The last column wraps, or goes on its own line if there is no room for it."""
    widths = [_column_width(column, aligned) for column in zip(*rows, strict=True)]
    lines: list[Line] = []
    for row in rows:
        lead = [(" " * indent, "")]
        for (text, style), column_width in zip(row[:-1], widths, strict=False):
            lead.append((f"{one_line(text):<{column_width}}  ", style))
        last, style = one_line(row[-1][0]), row[-1][1]
        if width - _length(lead) < min(len(last), _NARROWEST_PROSE) and " " in last:
            lines.append(lead)
            lead = [(" " * (indent + min(widths[0] + 2, 12)), "")]
        lines += hanging(lead, last, width, style)
    return lines


def _column_width(column: Sequence[Span], aligned: int) -> int:
    widest = 0
    for text, _ in column:
        if widest < (length := len(one_line(text))) <= aligned:
            widest = length
    return widest


def plain(lines: Sequence[Line]) -> str:
    texts = []
    for line in lines:
        unstyled = "".join(text for text, _ in line)
        texts.append(inert(unstyled).rstrip() + "\n")
    return "".join(texts)


def write(lines: Sequence[Line], stream: TextIO, *, colour: bool) -> None:
    if not colour:  # importing rich would cost more than the rest of a short report
        stream.write(plain(lines))
        stream.flush()
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, soft_wrap=True, highlight=False)
    for line in lines:
        styled, safe = Text.assemble(*line), plain([line]).removesuffix("\n")
        styled.rstrip()
        console.print(styled if styled.plain == safe else Text(safe))
