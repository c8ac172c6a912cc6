"""Remembers a lock for a short while. Mirrors often forbid caching, and then each target costs a round of requests."""

import contextlib
import re
import time
from collections.abc import Mapping
from pathlib import Path

from coimport.errors import CoimportError
from coimport.install.uv import uv_environment
from coimport.model.config import Project
from coimport.model.plans import Plan
from coimport.plan.files import read_plan
from coimport.support import cache
from coimport.support.files import digest_of, local_path

_KEPT_SECONDS = 30 * 60
_INDEX_SETTING = re.compile(r"UV_.*|PIP_.*|SSL_CERT_.*|.*_PROXY", re.IGNORECASE)
_LOOPBACK = re.compile(r"[/@](localhost|127\.0\.0\.1|\[::1\])")


def lock_file(draft: Plan, needs: Mapping[str, object]) -> Path | None:
    """None with an index served from this machine: it answers quickly, and may change between two runs."""
    settings = {name: value for name, value in uv_environment().items() if _INDEX_SETTING.fullmatch(name)}
    places = settings.get("UV_FIND_LINKS", "").split(",")
    places += [url for name, value in settings.items() if "INDEX" in name for url in value.split()]
    if any(map(_LOOPBACK.search, places)):
        return None
    listings = [_listing(local_path(place)) for place in places if place]
    return cache.folder("locks") / f"{digest_of(draft, needs, settings, listings)[:40]}.json"


def recall(file: Path, project: Project) -> Plan | None:
    with contextlib.suppress(OSError, CoimportError):
        if 0 <= time.time() - file.stat().st_mtime < _KEPT_SECONDS:
            return read_plan(file, project)
    return None


def _listing(place: Path) -> list[tuple[str, int]]:
    """Changes when a local index or a folder of wheels does. Empty for a URL."""
    with contextlib.suppress(OSError):
        paths = [place] if place.is_file() else [*place.iterdir(), *place.glob("*/index.html")]
        return sorted((str(path), path.stat().st_mtime_ns) for path in paths)
    return []
