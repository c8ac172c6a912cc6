"""What the readers of lock files share."""

import contextlib
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from coimport.install.requirements import Item, Need, Requirements, name_of
from coimport.support.files import read_text
from coimport.support.secrets import without_secrets


def locked_item(name: str, version: str, url: str, marker: str, hashes: Sequence[str]) -> Item:
    """Make the item for one entry. With no `url` it comes from an index."""
    name = canonicalize_name(name, validate=True)
    text = f"{name} @ {url}" if url else f"{name}=={version}"
    if marker:
        text += f" ; {marker}"
    if len(text.splitlines()) > 1 or not all(re.fullmatch(r"sha256:\w+", digest) for digest in hashes):
        raise ValueError(f"the entry for {name!r} has a line break, or a hash that is none")
    return replace(
        Item.parse(text, "in the lock file, "), hashes=tuple(hashes), version=version, is_locked=True, need=Need.LISTED
    )


def index_option(url: str) -> str:
    if url.split() != [url]:
        raise ValueError(f"{without_secrets(url)!r} is not an index's URL")
    return f"--extra-index-url {url}"


def rarest_first(options: Iterable[str]) -> tuple[str, ...]:
    """Order the places so that the index which serves most packages, usually the public one, is asked last."""
    return tuple(option for option, _ in reversed(Counter(options).most_common()))


def url_of(place: str, folder: Path) -> str:
    """Turn a path, which is relative to the lock file, into a URL."""
    return place if "://" in place else (folder / place).resolve().as_uri()


def project_beside(lock: Path) -> dict[str, Any]:
    """Read the pyproject.toml beside a lock file. An old lock that was copied elsewhere has none."""
    path = lock.with_name("pyproject.toml")
    if path.is_file():
        with contextlib.suppress(ValueError):
            return tomllib.loads(read_text(path))
    return {}


def names_in(requirements: Iterable[object]) -> set[str]:
    return {name_of(line) for line in requirements if isinstance(line, str)}


def asking_for(names: Collection[str], requirements: Requirements) -> Requirements:
    """Mark the packages that the application itself names."""
    items = []
    for item in requirements.items:
        items.append(replace(item, need=Need.ASKED) if item.name in names else item)
    return requirements.with_items(items)
