"""Importable files that are not in site-packages: an editable install's, and those in a .pth file's folders."""

import ast
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from coimport.scan.formats.source import DamagedError
from coimport.scan.installed import editable_project, files_under, read_bytes
from coimport.scan.paths import is_named_like_library, path_entries
from coimport.support.files import local_path

_NOT_SOURCES = frozenset({"__pycache__", "build", "dist", "node_modules", "site-packages", "venv"})
_MESON_PLAN = "meson-info/intro-install_plan.json"


def outside_files(info: Path, files: Iterable[str]) -> dict[str, Path] | None:
    """A distribution's, by the path that they would be installed at. None if it reaches no other folder."""
    site, project = info.parent, editable_project(info)
    top_files = [path for path in files if "/" not in path]
    for loader in (path for path in top_files if project and path.endswith("_editable_loader.py")):
        if build := _meson_build_folder(site / loader):
            return dict(_meson_files(build))
    roots = [folder for folder in path_folders(site, top_files) if not folder.is_relative_to(site)]
    if project and not roots:  # an import hook names no folder
        roots = [local_path(project)]
    return {path: file for root in roots for path, file in _libraries_under(root)} if roots else None


def path_folders(site: Path, names: Iterable[str]) -> list[Path]:
    """What the .pth files among `names` add to `sys.path`."""
    texts = (read_bytes(site / name) for name in names if name.endswith(".pth") and not name.startswith("."))
    folders = (site / entry for text in texts for entry in path_entries(text.decode("utf-8-sig", "replace")))
    return [folder.resolve() for folder in folders if os.path.isdir(folder)]


def is_importable_folder(name: str) -> bool:
    return name.isidentifier() and name not in _NOT_SOURCES


def _libraries_under(root: Path) -> Iterator[tuple[str, Path]]:
    for parent, folders, names in os.walk(root):
        folders[:] = filter(is_importable_folder, folders)
        for file in (Path(parent, name) for name in names if is_named_like_library(name)):
            # The import root is above the outermost package, which in a project may be `src`.
            packages = [each for each in file.parents if root in each.parents and (each / "__init__.py").exists()]
            yield file.relative_to(packages[-1].parent if packages else root).as_posix(), file


def _meson_build_folder(loader: Path) -> Path | None:
    """meson-python's loader ends in a call that has the folder among its arguments."""
    try:
        call = ast.parse(read_bytes(loader)).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError):
        return None
    texts = (node.value for node in ast.walk(call) if isinstance(node, ast.Constant) and isinstance(node.value, str))
    folders = [Path(text) for text in texts if os.path.isabs(text)]
    return next((folder for folder in folders if os.path.isfile(folder / _MESON_PLAN)), folders[0] if folders else None)


def _meson_files(build: Path) -> Iterator[tuple[str, Path]]:
    try:
        groups = json.loads(read_bytes(build / _MESON_PLAN)).values()
        places = {
            Path(file): entry["destination"].replace("\\", "/") for each in groups for file, entry in each.items()
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedError(f"its build folder, {build}, is missing or damaged") from error
    for file, place in places.items():
        anchor, _, path = place.partition("}")
        if anchor in ("{py_platlib", "{py_purelib"):
            for name in files_under(file.parent, file.name):
                yield (path.rstrip("/") + name.removeprefix(file.name)).lstrip("/"), file.parent / name
        elif anchor.startswith("{libdir") and is_named_like_library(path):
            yield f".mesonpy.libs{path}", file
