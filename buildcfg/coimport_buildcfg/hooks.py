"""Calls one hook of `backend` in the build's own Python."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

from coimport_buildcfg import backend


def call(file: str) -> None:
    """The file names the hook and its arguments. It gets what the hook returned, and the paths that Python read."""
    asked = json.loads(Path(file).read_text("utf-8"))
    read: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.listdir", "os.scandir") and isinstance(arguments[0], (str, os.PathLike)):
            read.add(os.path.abspath(os.fsdecode(arguments[0])))

    if "WINEPREFIX" in os.environ and "_winapi" in sys.modules:
        vars(sys.modules["_winapi"]).pop("CopyFile2", None)  # Wine 8 lacks it, and shutil can do without
    sys.addaudithook(note)
    returned = getattr(backend, asked["hook"])(*asked["arguments"])
    Path(file).write_text(json.dumps({"returned": returned, "read": sorted(read)}), "utf-8")
