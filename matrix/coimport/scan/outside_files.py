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
from coimport.support.syntax import parse_python

_NOT_SOURCES = frozenset({"__pycache__", "build", "dist", "node_modules", "site-packages", "venv"})
_MESON_PLAN = "meson-info/intro-install_plan.json"


def outside_files(info: Path, files: Iterable[str]) -> dict[str, Path] | None:
    """Find a distribution's, by the path that they would be installed at. Give None if it reaches no other folder."""
    site, project = info.parent, editable_project(info)
    top_files = [path for path in files if "/" not in path]
    for path in top_files:
        if project and path.endswith("_editable_loader.py") and (build := _meson_build_folder(site / path)):
            return dict(_meson_files(build))
    roots = [folder for folder in path_folders(site, top_files) if not folder.is_relative_to(site)]
    if project and not roots:  # an import hook names no folder
        roots = [local_path(project)]
    if not roots:
        return None
    found: dict[str, Path] = {}
    for root in roots:
        found.update(_libraries_under(root))
    return found


def path_folders(site: Path, names: Iterable[str]) -> list[Path]:
    """List what the .pth files among `names` add to `sys.path`."""
    folders = []
    for name in names:
        if name.endswith(".pth") and not name.startswith("."):
            for entry in path_entries(read_bytes(site / name).decode("utf-8-sig", "replace")):
                if os.path.isdir(site / entry):
                    folders.append((site / entry).resolve())
    return folders


def is_importable_folder(name: str) -> bool:
    return name.isidentifier() and name not in _NOT_SOURCES


def _libraries_under(root: Path) -> Iterator[tuple[str, Path]]:
    for parent, folders, names in os.walk(root):
        folders[:] = filter(is_importable_folder, folders)
        for name in filter(is_named_like_library, names):
            file = Path(parent, name)
            yield file.relative_to(_import_root(file, root)).as_posix(), file


def _import_root(file: Path, root: Path) -> Path:
    """Find the folder above a file's outermost package, which in a project may be `src`."""
    for folder in reversed(file.parents):
        if root in folder.parents and (folder / "__init__.py").exists():
            return folder.parent
    return root


def _meson_build_folder(loader: Path) -> Path | None:
    """Find the build folder among the arguments of the call that ends meson-python's loader."""
    try:
        call = parse_python(read_bytes(loader)).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError):
        return None
    folders = []
    for node in ast.walk(call):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and os.path.isabs(node.value):
            folders.append(Path(node.value))
    for folder in folders:
        if os.path.isfile(folder / _MESON_PLAN):
            return folder
    return folders[0] if folders else None


def _meson_files(build: Path) -> Iterator[tuple[str, Path]]:
    places = {}
    try:
        for group in json.loads(read_bytes(build / _MESON_PLAN)).values():
            for source, entry in group.items():
                places[Path(source)] = entry["destination"].replace("\\", "/")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedError(f"its build folder, {build}, is missing or damaged") from error
    for file, place in places.items():
        anchor, _, path = place.partition("}")
        if anchor in ("{py_platlib", "{py_purelib"):
            for name in files_under(file.parent, file.name):
                yield (path.rstrip("/") + name.removeprefix(file.name)).lstrip("/"), file.parent / name
        elif anchor.startswith("{libdir") and is_named_like_library(path):
            yield f".mesonpy.libs{path}", file
