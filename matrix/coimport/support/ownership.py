"""Keeps a mistyped output path from costing the user a file."""

import re
from pathlib import Path

from coimport.errors import UsageError
from coimport.support.files import is_stream

_START = 4096


def require_replaceable(path: Path, flag: str, signature: re.Pattern[bytes]) -> None:
    """`signature` is found at the start of what coimport writes there. An empty file and a stream hold nothing."""
    if is_stream(path) or not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(_START)
    if start and not signature.match(start):
        raise UsageError(
            f"{flag} would overwrite {path}, which is not an earlier result of coimport",
            f"Give {flag} the name of a new file, or delete that one first.",
        )
