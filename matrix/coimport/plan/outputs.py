"""Tells what tools made from what people wrote, so that a run does not change the source that it is bound to."""

import json
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

_TOOL_FOLDERS = {".git", ".hg", ".svn", ".nox", ".tox", ".venv", ".whl", ".hypothesis", ".idea", "__pycache__"}
_TOOL_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt", "meson-private", "conda-meta", "in-use.lock")
_TOP_FOLDER = re.compile(r"dist|wheelhouse|_skbuild|build/(lib|temp|bdist)\b[^/]*")
_BY_PRODUCT = re.compile(r".*\.(whl|pyc|log|swp)|\.[0-9a-f]{32}\.part|\.DS_Store|\.coverage|nohup\.out|\.git")
WRITTEN_LIST = ".coimport-written"
EARLIER_RUNS = "earlier-runs"
_RUN_FOLDERS = {"evidence", EARLIER_RUNS, "wheels", "test-wheels", "artifacts", "build-logs"}
_REPORT_SUFFIXES = {".json", ".html", ".xml", ".md"}
_REPORT_MARK = re.compile(rb'<title>coimport \w+: |<testsuites name="coimport"|\A## coimport \w+: ')
_LARGEST_RESULT = 256 * 2**20


class Outputs:
    """Recognises results by their content, since the gate is not told where a run put them."""

    def __init__(self, root: Path, named: Sequence[Path] = (), release: Collection[str] = ()) -> None:
        """`release` names files that were built elsewhere, wherever they lie."""
        self._root = root
        self._release = {WRITTEN_LIST, *release}
        self._named = {path.resolve() for path in named}
        self._holding: dict[Path, bool] = {}
        self._skipped: dict[Path, bool] = {root: False}

    def has_file(self, path: Path) -> bool:
        if self.has_folder(path.parent) or _BY_PRODUCT.fullmatch(path.name) or path.name in self._release:
            return True
        could_be_a_report = path.suffix in _REPORT_SUFFIXES or path.name == ".gitignore"
        if could_be_a_report and path.parent != self._root and self._holds_a_run(path.parent):
            return True
        return self.is_rewritten_by_runs(path)

    def is_rewritten_by_runs(self, path: Path) -> bool:
        """Apply the stricter test, for a file that someone committed."""
        if path in self._named or (path.name in ("plan.json", "report.html") and self._holds_a_run(path.parent)):
            return True
        for folder in path.parents:
            if folder.parent.is_relative_to(self._root) and self._is_part_of_a_run(folder):
                return True
        return is_result(path)

    def has_folder(self, path: Path) -> bool:
        if path not in self._skipped:
            self._skipped[path] = path.is_relative_to(self._root) and (
                self.has_folder(path.parent)
                or path.name in _TOOL_FOLDERS
                or path.name.endswith(".egg-info")
                or _TOP_FOLDER.fullmatch(path.relative_to(self._root).as_posix()) is not None
                or self._is_part_of_a_run(path)
                or any(os.path.exists(path / mark) for mark in _TOOL_MARKS)
            )
        return self._skipped[path]

    def _is_part_of_a_run(self, folder: Path) -> bool:
        return folder.name in _RUN_FOLDERS and self._holds_a_run(folder.parent)

    def _holds_a_run(self, folder: Path) -> bool:
        if folder not in self._holding:
            signs = [folder / "plan.json", *folder.glob("evidence/*.json")]
            # A lock that someone calls plan.json does not make the folder around it a run's.
            is_lone_lock = not any(os.path.isdir(folder / name) for name in _RUN_FOLDERS)
            self._holding[folder] = folder in self._named or (not is_lone_lock and any(map(is_result, signs)))
        return self._holding[folder]


def is_result(path: Path) -> bool:
    """Recognise a plan, a job matrix, evidence, a `--json` result or a report, under any name."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_RESULT:
            return False
        with path.open("rb") as file:
            head = file.read(1024)
            if not head.startswith(b"{"):
                return path.suffix in _REPORT_SUFFIXES and _REPORT_MARK.search(head) is not None
            keys = set(json.loads(head + file.read()))
    except (OSError, ValueError, RecursionError):
        return False
    is_job_matrix = keys == {"include"} and b'"toolchain"' in head
    return is_job_matrix or keys >= {"schema", "config_digest"} or keys >= {"schema", "verdict", "findings"}
