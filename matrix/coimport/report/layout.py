"""Styled lines for a terminal: wrapping that never splits a word, and aligned columns."""

import textwrap
from collections.abc import Sequence
from typing import TextIO

from coimport.report.text import inert, one_line, visible
from coimport.report.wording import Tone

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
    """`text` after `lead`, continued under its own start. A word longer than the line overflows, whole."""
    indent = sum(len(part) for part, _ in lead)
    pieces = [
        piece
        for paragraph in visible(text).strip("\n").split("\n")
        for piece in _wrap(paragraph, max(width - indent, _NARROWEST_PROSE))
    ]
    return [[*(lead if index == 0 else [(" " * indent, "")]), (piece, style)] for index, piece in enumerate(pieces)]


def _wrap(paragraph: str, width: int) -> list[str]:
    if paragraph.startswith(" ") or len(paragraph) <= width:  # an indented line is a list item or code
        return [paragraph]
    # What is in backticks is there to be copied, so its spaces are hidden from the wrapper.
    parts = paragraph.split("`")
    glued = "`".join(part.replace(" ", "\0") if i % 2 and i < len(parts) - 1 else part for i, part in enumerate(parts))
    lines = textwrap.wrap(glued, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines] or [""]


def columns(rows: Sequence[Sequence[Span]], width: int, indent: int = 2, aligned: int = 72) -> list[Line]:
    """Aligns texts up to `aligned` long. The last column wraps, or goes on its own line if there is no room for it."""
    cells = [[(one_line(text), style) for text, style in row] for row in rows]
    widths = [
        max((len(text) for text, _ in column if len(text) <= aligned), default=0) for column in zip(*cells, strict=True)
    ]
    lines: list[Line] = []
    for *first, (last, style) in cells:
        lead = [(" " * indent, ""), *((f"{t:<{w}}  ", s) for (t, s), w in zip(first, widths, strict=False))]
        room = width - sum(len(text) for text, _ in lead)
        if room < min(len(last), _NARROWEST_PROSE) and " " in last:
            lines += [lead, *hanging([(" " * (indent + min(widths[0] + 2, 12)), "")], last, width, style)]
        else:
            lines += hanging(lead, last, width, style)
    return lines


def plain(lines: Sequence[Line]) -> str:
    return "".join(inert("".join(text for text, _ in line)).rstrip() + "\n" for line in lines)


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
