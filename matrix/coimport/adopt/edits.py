"""Changes to a user's text files that keep their encoding, line ends, permissions and links."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coimport.support.files import rewrite

_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True)
class Edit:
    path: Path
    summary: str
    content: bytes | None = None  # None: leave the file alone
    next_step: str = ""  # what the user must do by hand


def edited(path: Path, change: Callable[[str, str], str]) -> bytes:
    """`change` gets the file's text, with every byte kept, and its line end."""
    data = path.read_bytes() if path.exists() else b""
    encoding = _WIDE.get(data[:2], "utf-8")
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    text = data.decode(encoding, errors)
    return change(text, "\r\n" if "\r\n" in text else "\n").encode(encoding, errors)


def appended(path: Path, addition: str, blank_lines: int) -> bytes:
    def append(text: str, newline: str) -> str:
        present = text[len(text.rstrip("\r\n")) :].count("\n")
        padding = newline * (blank_lines + 1 - present) if text.strip() else ""
        return text + padding + addition.replace("\n", newline)

    return edited(path, append)


def apply(edit: Edit) -> None:
    if edit.content is not None:
        rewrite(edit.path, edit.content)
