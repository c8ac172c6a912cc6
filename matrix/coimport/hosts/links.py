"""The cheapest ways that this machine has to make a file appear in a second place."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_CLONING_FLAGS = {"linux": "--reflink=auto", "darwin": "-c"}


def link(real: Path, place: Path, largest_copied: float = float("inf")) -> None:
    """Makes `place` stand for `real`. A symbolic link needs a privilege on Windows, so there it does without."""
    if sys.platform != "win32":
        place.symlink_to(real)
    elif real.is_dir():
        import _winapi

        _winapi.CreateJunction(str(real), str(place))
    else:
        share(real, place, largest_copied)


def share(real: str | Path, place: str | Path, largest_copied: float = float("inf")) -> None:
    """Makes a hard link, or across drives a copy."""
    try:
        os.link(real, place)
    except OSError:
        if os.path.getsize(real) > largest_copied:
            raise
        shutil.copy2(real, place)


def clone(original: Path, copy: Path) -> bool:
    """Has `cp` make a copy that keeps the file's holes, and shares its blocks until one is written if it can."""
    flag = _CLONING_FLAGS.get(sys.platform)
    if not flag or not (program := shutil.which("cp", path=os.defpath)):
        return False
    if subprocess.run([program, flag, original, copy], capture_output=True).returncode:
        return False
    shutil.copystat(original, copy)
    return True
