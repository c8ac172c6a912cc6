"""Looks through a file without reading it into memory."""

import mmap
import re
from pathlib import Path


def holds(file: Path, pattern: re.Pattern[bytes]) -> bool:
    try:
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return bool(pattern.search(data))
    except (OSError, ValueError):
        return False
