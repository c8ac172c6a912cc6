"""TOML files as people save them."""

import tomllib
from pathlib import Path
from typing import Any

from coimport.errors import UsageError
from coimport.support.files import read_text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}", "Mend the file at that place.") from error


def dig(table: object, *keys: str) -> Any:
    """The value under nested keys, or None."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table
