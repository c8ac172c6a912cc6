"""poetry.lock. From Poetry 2 on, each entry has its groups and markers, so nothing needs solving."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from coimport.errors import UsageError
from coimport.install.locks.entries import (
    asking_for,
    index_option,
    locked_item,
    names_in,
    project_beside,
    rarest_first,
    url_of,
)
from coimport.install.requirements import Requirements


def read_poetry_lock(document: Mapping[str, Any], path: Path) -> Requirements:
    """Read what `poetry install` installs: every group that is not optional, and no extras."""
    project = project_beside(path)
    poetry = project.get("tool", {}).get("poetry", {})
    optional = {canonicalize_name(name) for name, group in poetry.get("group", {}).items() if group.get("optional")}
    items, options = [], []
    for package in document.get("package", []):
        if "groups" not in package:
            hint = "Run `poetry lock` with Poetry 2, which keeps the versions, or give -r the file of `poetry export`."
            raise UsageError(f"{path} is from Poetry 1, which does not say where each package applies", hint)
        groups = [group for group in package["groups"] if canonicalize_name(group) not in optional]
        if not groups:
            continue
        source = package.get("source", {})
        url = _direct_url(source, path.absolute().parent)
        hashes = [file["hash"] for file in package.get("files", []) if file.get("hash", "").startswith("sha256:")]
        items.append(locked_item(package["name"], package["version"], url, _marker(package, groups), hashes))
        if source.get("type") == "legacy":
            options.append(index_option(source["url"]))
    python = _python_range(document["metadata"]["python-versions"])
    return asking_for(_named_by(project), Requirements(tuple(items), rarest_first(options), python))


def _direct_url(source: Mapping[str, Any], folder: Path) -> str:
    if source.get("type") in (None, "legacy"):
        return ""
    url = source["url"]
    if source["type"] != "git":
        url = url_of(url, folder)
    elif "://" in url:
        url = f"git+{url}@{source['resolved_reference']}"
    else:  # as in git@host:owner/name.git
        url = f"git+ssh://{url.replace(':', '/', 1)}@{source['resolved_reference']}"
    if source.get("subdirectory"):
        url += f"#subdirectory={source['subdirectory']}"
    return str(url)


def _marker(package: Mapping[str, Any], groups: Collection[str]) -> str:
    """Join the markers of the groups that are installed. A group with no marker needs the package everywhere."""
    markers = package.get("markers", "")
    if isinstance(markers, str):
        return markers
    if not all(group in markers for group in groups):
        return ""
    return " or ".join(f"({markers[group]})" for group in groups)


def _python_range(text: str) -> str:
    """Keep the range where it is in the standard form. Of Poetry's own forms, ^3.11 is the usual one."""
    if "|" in text or "~" in text or not text.startswith(("^", "<", ">", "=", "!")):
        return ""
    return text.replace("^", ">=")


def _named_by(project: Mapping[str, Any]) -> set[str]:
    poetry = project.get("tool", {}).get("poetry", {})
    names = names_in(project.get("project", {}).get("dependencies", []))
    for requirements in project.get("dependency-groups", {}).values():
        names |= names_in(requirements)
    for table in (poetry, *poetry.get("group", {}).values()):
        names |= names_in(table.get("dependencies", {}))
    return names
