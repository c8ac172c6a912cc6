"""A private view of site-packages, in which an experiment's files take the place of the installed ones."""

import hashlib
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from coimport.hosts.links import link, share
from coimport.model.scenarios import Experiment
from coimport.support import cache
from coimport.support.files import digest_of


def overlay(sites: Sequence[Path], experiment: Experiment) -> Path:
    """Returns a folder to put before `sites` on sys.path."""
    changed = {path: data for path, data in experiment.files if not path.startswith("..")}
    hidden = {*changed, *experiment.removed}
    site = _site_holding(hidden, sites)
    stamps = [(entry.name, entry.lstat().st_mtime_ns) for entry in _entries(site)]
    contents = {path: hashlib.sha256(data).hexdigest() for path, data in changed.items()}
    key = digest_of(site, stamps, contents, sorted(hidden))[:20]
    return cache.entry("overlays", key, lambda folder: _fill(folder, site, hidden, changed))


def _site_holding(paths: Collection[str], sites: Sequence[Path]) -> Path:
    for site in sites:
        if any((site / path).exists() for path in paths):
            return site
    return sites[0]


def _fill(folder: Path, site: Path, hidden: Collection[str], changed: Mapping[str, bytes]) -> None:
    packages = {path.partition("/")[0].removesuffix(".libs") for path in hidden}
    for entry in _entries(site):
        # A library finds its neighbours by the way that it was reached, so a changed package needs real folders.
        if entry.is_dir() and entry.name.removesuffix(".libs") in packages:
            shutil.copytree(entry, folder / entry.name, copy_function=share, ignore=lambda *_: ["__pycache__"])
        else:
            link(entry, folder / entry.name)
    for path in hidden:
        if not path.startswith("..") and not (folder / path.partition("/")[0]).is_symlink():
            (folder / path).unlink(missing_ok=True)
    for path, data in changed.items():
        cache.remove(folder / path)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []
