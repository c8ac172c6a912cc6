"""TOML files as people save them."""

import re
import tomllib
from pathlib import Path
from typing import Any

from coimport.errors import UsageError
from coimport.support.files import read_text


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        # Escaped, so that a pasted no-break space or curly quote shows.
        raise UsageError(f"{path} is not valid TOML: {error}", f"Fix this line: {line[:120]!a}") from error


def dig(table: object, *keys: str) -> Any:
    """The value under nested keys, or None."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table
