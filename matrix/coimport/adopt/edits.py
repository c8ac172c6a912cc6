"""Changes to a user's text files that keep their encoding, line ends, permissions and links."""

from dataclasses import dataclass
from pathlib import Path

from coimport.support.files import decode, rewrite


@dataclass(frozen=True)
class Edit:
    path: Path
    summary: str
    content: bytes | None = None  # None: leave the file alone
    next_step: str = ""  # what the user must do by hand


def appended(data: bytes, addition: str, blank_lines: int) -> bytes:
    text, encoding = decode(data)
    if text.strip():
        line_ends = text[len(text.rstrip("\r\n")) :].count("\n")
        addition = "\n" * (blank_lines + 1 - line_ends) + addition
    if "\r\n" in text:
        addition = addition.replace("\n", "\r\n")
    return data + addition.encode(encoding, "backslashreplace")


def replaced(data: bytes, old: str, new: str) -> bytes:
    _, encoding = decode(data)
    return data.replace(old.encode(encoding), new.encode(encoding, "backslashreplace"))


def apply(edit: Edit) -> None:
    if edit.content is not None:
        rewrite(edit.path, edit.content)
