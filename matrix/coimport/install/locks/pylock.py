"""pylock.toml (PEP 751), as pip, uv and PDM write it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from coimport.install.locks.entries import index_option, locked_item, rarest_first, url_of
from coimport.install.requirements import Item, Requirements
from coimport.support.files import local_path

# Only a lock file's markers can ask these, so they are answered here.
_CHOICE = re.compile(r"""["']([^"']*)["']\s+(not\s+)?in\s+(extras|dependency_groups)\b""")
_ALWAYS, _NEVER = "python_version >= '3'", "python_version < '3'"


def read_pylock(document: Mapping[str, Any], folder: Path) -> Requirements:
    if not str(document["lock-version"]).startswith("1."):
        raise ValueError(f"its lock-version is {document['lock-version']}, and coimport reads 1")
    items, own = [], []
    options: list[str] = []
    for package in document.get("packages", []):
        directory = package.get("directory")
        if directory and url_of(directory["path"], folder) == folder.resolve().as_uri():
            own.append(package["name"])
            continue
        marker = _with_defaults(package.get("marker", ""), document.get("default-groups", []))
        items.append(_with_file_named(item_of(package, folder, marker), package))
        options += dict.fromkeys(_places(package, folder))
    return Requirements(
        tuple(items), rarest_first(options), document.get("requires-python", ""), applications=tuple(own)
    )


def item_of(package: Mapping[str, Any], folder: Path, marker: str = "") -> Item:
    """Make the item for one `[[packages]]` table."""
    files = _files(package)
    digests = [file.get("hashes", {}).get("sha256") for file in files]
    hashes = [f"sha256:{digest}" for digest in digests] if all(digests) else []
    return locked_item(package["name"], package.get("version", ""), _direct_url(package, folder), marker, hashes)


def _files(package: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [*package.get("wheels", []), *(package[kind] for kind in ("archive", "sdist") if kind in package)]


def _location(table: Mapping[str, Any], folder: Path) -> str:
    return url_of(table.get("path") or table["url"], folder)


def _direct_url(package: Mapping[str, Any], folder: Path) -> str:
    source = package.get("archive") or package.get("directory") or package.get("vcs")
    if not source:
        return ""
    url = _location(source, folder)
    if "vcs" in package:
        url = f"{source['type']}+{url}@{source['commit-id']}"
    if source.get("subdirectory"):
        url += f"#subdirectory={source['subdirectory']}"
    return url


def _places(package: Mapping[str, Any], folder: Path) -> list[str]:
    """List the options that let an installer find the package."""
    if "archive" in package:
        return []
    options = []
    for file in _files(package):
        url = _location(file, folder)
        if url.startswith("file:"):
            options.append(f"--find-links {local_path(url).parent.as_uri()}")
        elif package.get("index"):
            options.append(index_option(package["index"]))
    return options


def _with_file_named(item: Item, package: Mapping[str, Any]) -> Item:
    """Take a file from its URL where the lock has no index to ask for it, as in the locks that pip writes."""
    files = _files(package)
    if item.url or "index" in package or len(files) != 1 or not files[0].get("url", "").startswith("http"):
        return item
    from_url = locked_item(item.name, item.version, files[0]["url"], item.marker, item.hashes)
    return replace(from_url, specifier=item.specifier)


def _with_defaults(marker: str, groups: Collection[str]) -> str:
    """Answer a marker's questions for an install with the default groups, and no extras."""

    def answer(question: re.Match[str]) -> str:
        is_in = question[3] == "dependency_groups" and question[1] in groups
        return _NEVER if is_in == bool(question[2]) else _ALWAYS

    return _CHOICE.sub(answer, marker)
