"""A file that every user of something holds open, so that one of them can tell when it is alone."""

import sys
from pathlib import Path
from typing import IO


def hold_shared(path: Path) -> IO[bytes]:
    file = path.open("ab")
    if sys.platform != "win32":  # Windows refuses to delete an open file, which is signal enough
        import fcntl

        fcntl.flock(file, fcntl.LOCK_SH)
    return file


def take_alone(file: IO[bytes]) -> bool:
    """Whether no one else holds it. Newcomers then wait until it is closed, except on Windows."""
    try:
        if sys.platform == "win32":
            file.close()
            Path(file.name).unlink(missing_ok=True)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
