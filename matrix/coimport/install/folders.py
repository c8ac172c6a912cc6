"""Wheels for the packages that a lock file names by their folder, such as a workspace's members."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from coimport.install.requirements import Item, Requirements
from coimport.install.uv import run_uv, uv_error
from coimport.model.environments import Interpreter
from coimport.model.targets import host_target
from coimport.support import cache, progress
from coimport.support.files import digest_of, local_path


def with_folders_built(requirements: Requirements, interpreter: Interpreter) -> Requirements:
    items = []
    for item in requirements.items:
        if item.url.startswith("file:") and local_path(item.url).is_dir():
            item = _built(item, interpreter)
        items.append(item)
    return requirements.with_items(items)


def _built(item: Item, interpreter: Interpreter) -> Item:
    """Build from a copy, since most back ends write into the folder that they are given."""
    source = local_path(item.url) / item.url.partition("#subdirectory=")[2]
    files = _source_files(source)
    is_runnable = interpreter.target.platform is host_target().platform  # or else only pure Python will fit

    def fill(out: Path) -> None:
        progress.announce(f"building {item.name}")
        with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
            for file in files:
                copy = Path(scratch, file.relative_to(source))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, copy)
            python = ["--python", str(interpreter.executable)] if is_runnable else []
            finished = run_uv("build", "--quiet", "--wheel", "--no-sources", *python, "--out-dir", out, scratch)
        if finished.returncode:
            raise uv_error(finished, f"build {item.name} from a copy of {source}")

    stamps = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    (wheel,) = cache.entry("builds", digest_of(stamps, interpreter), fill).glob("*.whl")
    marker = f" ; {item.marker}" if item.marker else ""
    return replace(item, text=f"{item.name} @ {wheel.as_uri()}{marker}", url=wheel.as_uri())


def _source_files(source: Path) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(source):
        folders[:] = [name for name in sorted(folders) if not _is_generated(Path(parent, name))]
        files += [Path(parent, name) for name in sorted(names) if Path(parent, name).is_file()]
    return files


def _is_generated(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name == "__pycache__":
        return True
    return any((folder / mark).exists() for mark in ("pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt"))
