"""The files that a build is given."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coimport.plan.checkout import ask_git
from coimport.plan.outputs import Outputs
from coimport.support import cache

_BUILD_SCRIPT = re.compile(r"CMakeLists\.txt|.*\.cmake|meson\.build|pyproject\.toml|setup\.(py|cfg)")
_LEFTOVER = re.compile(r".*(\.(cpython-[\w-]+|abi3)\.so|\.cp\d+t?-win\w+\.pyd|\.pyc)|CMakeCache\.txt|CMakeFiles")


@dataclass(frozen=True)
class Sources:
    root: Path
    files: tuple[str, ...]  # relative, with forward slashes
    borrowed: tuple[str, ...]  # folders that the copy links to: a dependency's build tree, say
    scripts: str  # the text of the build scripts


def read_sources(root: Path) -> Sources:
    """Lists all but what tools and coimport itself wrote. Files that git ignores count, and links are followed."""
    found = set(_walk(root, root, Outputs(root), frozenset()))
    for name in (ask_git(root, "ls-files", "-z") or "").split("\0"):
        if name not in found and (root / name).is_file():
            found.add(name)
    files, folders, scripts = [], [], []
    for name in sorted(found):
        path = root / name
        if path.is_dir():
            folders.append(name)
            continue
        files.append(name)
        if _BUILD_SCRIPT.fullmatch(path.name):
            scripts.append(path.read_text("utf-8", "replace"))
    borrowed = [folder for folder in folders if not _holds_any(folder, files)]
    return Sources(root, tuple(files), tuple(borrowed), "\n".join(scripts))


def _holds_any(folder: str, files: list[str]) -> bool:
    return any(name.startswith(f"{folder}/") for name in files)


def _walk(root: Path, folder: Path, outputs: Outputs, above: frozenset[Path]) -> Iterator[str]:
    real = folder.resolve()
    if real in above or real == cache.root().resolve():
        return
    entries = sorted(folder.iterdir())
    holds_wheels = all(path.suffix in (".whl", ".json", ".log") for path in entries)
    for path in entries:
        name = path.relative_to(root).as_posix()
        if _LEFTOVER.fullmatch(path.name) or path.name == ".git":
            continue
        if path.is_dir():
            if path.name.endswith(".egg-info") and (root / "PKG-INFO").is_file():  # an sdist's list of its files
                yield from (f"{name}/{file.name}" for file in path.iterdir() if file.is_file())
            elif not outputs.has_folder(path):
                yield from _walk(root, path, outputs, above | {real})
            elif "/" in name and not name.startswith("build/") and (path / "CMakeCache.txt").exists():
                yield name
        elif path.is_file() and not _is_by_product(path, outputs, strictly=folder != root and not holds_wheels):
            yield name


def _is_by_product(path: Path, outputs: Outputs, *, strictly: bool) -> bool:
    """Among other files below the top, a log or a wheel may be the package's own data."""
    return outputs.is_rewritten_by_runs(path) if strictly else outputs.has_file(path) or _is_own_output(path)


def _is_own_output(path: Path) -> bool:
    """As in `coimport run > out.txt`."""
    try:
        return any(os.path.samestat(path.stat(), os.fstat(descriptor)) for descriptor in (1, 2))
    except OSError:
        return False
