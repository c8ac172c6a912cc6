"""Reads the glibc loader's own account of which library each symbol was bound to."""

import re
from collections.abc import Callable
from pathlib import Path

from coimport.model.scenarios import Binding

_LINE = re.compile(r"binding file (.+?) \[\d+\] to (.+?) \[\d+\]: \w+ symbol [`']([^']+)'")


def parse_binding(line: str, shorten: Callable[[str], str]) -> Binding | None:
    """Only a binding into another library that a wheel installed can be a clash."""
    found = _LINE.search(line[:8192])
    if not found or found[1] == found[2] or shorten(found[2]).startswith("/"):
        return None
    return Binding(shorten(found[1]), shorten(found[2]), found[3])


def read_bindings(path: Path, shorten: Callable[[str], str]) -> tuple[Binding, ...]:
    if not path.exists():
        return ()
    with path.open(encoding="utf-8", errors="replace") as lines:
        return tuple(dict.fromkeys(filter(None, (parse_binding(line, shorten) for line in lines))))
