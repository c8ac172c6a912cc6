"""uv.lock, through uv's own exporter."""

import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coimport.errors import UsageError
from coimport.install.locks.entries import asking_for, project_beside
from coimport.install.locks.pylock import read_pylock
from coimport.install.requirements import Requirements
from coimport.install.uv import run_uv

_OWN_SOURCES = ("virtual", "editable", "directory")


def read_uv_lock(text: str, document: dict[str, Any], path: Path) -> Requirements:
    """Read what `uv sync` installs: the root project's dependencies and default groups, or else every member's."""
    folder = path.absolute().parent
    root = _root_project(document)
    groups = _default_groups(document, root, path)
    if _make_paths_absolute(document, folder):
        import tomlkit

        text = tomlkit.dumps(document)
    # The export runs on a copy, since an old lock has no project beside it, and may have any name.
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        Path(scratch, "uv.lock").write_text(text, "utf-8")
        project = f"[project]\nname = {root['name']!r}\nversion = '0'" if root else "[tool.uv.workspace]"
        Path(scratch, "pyproject.toml").write_text(project, "utf-8")
        exported = Path(scratch, "pylock.toml")
        flags = ["--no-default-groups", *(f"--group={group}" for group in groups)]
        if not root:
            flags.append("--all-packages")
        finished = run_uv(
            "export", "--quiet", "--frozen", "--no-config", "--project", scratch, "--output-file", exported, *flags
        )
        if finished.returncode:
            raise UsageError(f"uv cannot read {path}", "Run `uv lock`, or upgrade coimport's uv.", finished.tail(8))
        requirements = read_pylock(tomllib.loads(exported.read_text("utf-8")), folder)
    return asking_for(_named_by_members(document), requirements)


def _root_project(document: Mapping[str, Any]) -> Mapping[str, Any]:
    for package in document["package"]:
        if any(package["source"].get(kind) == "." for kind in _OWN_SOURCES):
            return dict(package)
    return {}


def _default_groups(document: Mapping[str, Any], root: Mapping[str, Any], path: Path) -> list[str]:
    locked = {*document.get("manifest", {}).get("dependency-groups", {})}
    for package in [root] if root else document["package"]:
        locked.update(package.get("dev-dependencies", {}))
    chosen = project_beside(path).get("tool", {}).get("uv", {}).get("default-groups", ["dev"])
    return sorted(locked if chosen == "all" else locked.intersection(chosen))


def _make_paths_absolute(value: object, folder: Path) -> bool:
    """Edit the sources that the exporter opens to take their hashes. True if there was one."""
    if isinstance(value, list):
        return any([_make_paths_absolute(member, folder) for member in value])  # noqa: C419 (each must be edited)
    if not isinstance(value, dict):
        return False
    source, is_edited = value.get("source"), False
    for kind in ("registry", "path"):
        if isinstance(source, dict) and kind in source and "://" not in source[kind]:
            source[kind], is_edited = str((folder / source[kind]).resolve()), True
    return _make_paths_absolute(list(value.values()), folder) or is_edited


def _named_by_members(document: Mapping[str, Any]) -> set[str]:
    names = set()
    for package in document["package"]:
        if any(kind in package["source"] for kind in _OWN_SOURCES):
            names.add(package["name"])
            for dependencies in (package.get("dependencies", []), *package.get("dev-dependencies", {}).values()):
                names.update(dependency["name"] for dependency in dependencies)
    return names
