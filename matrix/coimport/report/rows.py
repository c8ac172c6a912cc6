"""Tables of plain words, which each format lays out in its own way."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from coimport.report.tones import Tone

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Row:
    """`tone` colours the first column. The last column is prose, and may wrap."""

    tone: Tone | None
    columns: tuple[str, ...]
    grid_tones: tuple[Tone | None, ...] = ()  # in a grid, of each column after the first; None where nothing ran


@dataclass(frozen=True)
class Table:
    title: str
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    is_grid: bool = False  # after the first column come verdicts, which only the header tells apart
    lists_files: bool = False  # a file's name leaves too little room to wrap a row in


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
