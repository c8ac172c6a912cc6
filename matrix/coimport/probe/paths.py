"""Turns the paths that a process reports into the inventory's short ones, and back."""

import contextlib
import functools
import os
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from coimport.hosts.base import Host
from coimport.scan.formats.source import DamagedError
from coimport.scan.installed import listed_files
from coimport.scan.paths import is_named_like_library

_resolved = functools.cache(Path.resolve)


class Paths:
    """Safe to use from several threads."""

    def __init__(self, host: Host, sites: Sequence[Path], elsewhere: Mapping[Path, str]) -> None:
        """`elsewhere` gives the short path of each binary that is outside the `sites`."""
        self.sites = tuple(sites)
        self._host, self._elsewhere = host, dict(elsewhere)
        self._roots = list(sites)  # and the overlays of experiments
        self._lock = threading.Lock()
        self._short = {}
        for file, short in elsewhere.items():
            self._short[file.as_posix()] = short
            self._short[file.resolve().as_posix()] = short
        self.shorten = functools.cache(self._shorten)

    def add_overlay(self, folder: Path) -> None:
        with self._lock:
            if folder not in self._roots:
                self._roots = [folder, *self._roots]

    def locate(self, library: str) -> Path:
        """Return the file behind a short path."""
        for file, short in self._elsewhere.items():
            if short == library and file.exists():
                return file
        for site in self.sites:
            if (site / library).exists():
                return site / library
        return Path(library)

    def shorten_within(self, message: str) -> str:
        pattern = "|".join(re.escape(f"{root.as_posix()}/") for root in self._roots)
        return re.sub(pattern, "", message)

    def _shorten(self, path: str) -> str:
        if not path:
            return ""
        local = os.path.normpath(self._host.local(path)).replace(os.sep, "/")
        for root in self._roots:
            for folder in (root, _resolved(root)):
                prefix = f"{folder.as_posix()}/"
                if local.lower().startswith(prefix.lower()):
                    return self._host.as_on_disk(folder, local[len(prefix) :])
        return self._short.get(local) or self._beside_the_sites(local) or local

    def _beside_the_sites(self, local: str) -> str | None:
        """Name a library that a wheel installed into the environment's own folders, as its RECORD does."""
        for site in self.sites if is_named_like_library(local) else ():
            for folder in (site, _resolved(site)):
                if len(folder.parents) > 2 and Path(local).is_relative_to(folder.parents[2]):
                    short = Path(os.path.relpath(local, folder)).as_posix()
                    if short in self._outside_files:
                        return short
        return None

    @functools.cached_property
    def _outside_files(self) -> set[str]:
        files: set[str] = set()
        for site in self.sites:
            for info in site.glob("*.dist-info"):
                with contextlib.suppress(DamagedError):  # the scan tells of it
                    files.update(path for path in listed_files(info, "") if path.startswith("../"))
        return files
