"""Lets an exercise import the files beside it, as a script can. None of them may stand in for a missing package."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ExerciseFolders:
    def __init__(self, hidden_from: list[str]) -> None:
        self.hidden_from = hidden_from  # the site folders whose packages never see these files
        self.added: list[str] = []

    def offer(self, folder: str) -> None:
        if folder not in sys.path:
            self.added.append(folder)
            sys.path.append(folder)  # last, so that an installed package wins
        if self.hidden_from:
            hide_from_packages(folder, self.hidden_from)

    def withdraw(self) -> list[str]:
        """Take the folders off sys.path, and return them."""
        folders = [folder for folder in self.added if folder in sys.path]
        for folder in folders:
            sys.path.remove(folder)
        return folders


def hide_from_packages(folder: str, sites: list[str]) -> None:
    """Refuse an installed package a module from the exercise's folder, which the package's users will not have."""
    path_finder = sys.modules["_frozen_importlib_external"].PathFinder
    installed = tuple(os.path.join(site, "") for site in sites)

    class Finder:
        def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
            importer: Any = sys._getframe(1)
            while importer and importer.f_globals.get("__name__", "").startswith(("importlib", "_frozen", "imports")):
                importer = importer.f_back
            if path or not importer or not importer.f_code.co_filename.startswith(installed):
                return
            elsewhere = [entry for entry in sys.path if entry != folder]
            if path_finder.find_spec(name, [folder]) and not path_finder.find_spec(name, elsewhere):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    sys.meta_path.insert(sys.meta_path.index(path_finder), Finder())
