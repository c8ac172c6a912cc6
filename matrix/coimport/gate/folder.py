"""Reads a run's folder into plain facts, without judging them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from coimport.errors import UnreadableError
from coimport.gate.publishing import is_private, unpublishable
from coimport.model.findings import Finding
from coimport.model.results import Evidence
from coimport.plan.files import read_saved
from coimport.support.files import file_sha256

WHEELS, TEST_WHEELS, ARTIFACTS = "wheels", "test-wheels", "artifacts"
_FINDER_FILE = ".DS_Store"


@dataclass(frozen=True)
class Folder:
    """Every key is a path within the folder, with forward slashes."""

    evidence: Mapping[str, Evidence]
    unreadable: Mapping[str, str]  # evidence file -> what is wrong with it
    files: Mapping[str, str]  # wheel or artifact -> SHA-256, or "" for what is no regular file
    refusals: Mapping[str, Finding]  # release file -> why PyPI would refuse it
    private: frozenset[str]  # release files that are marked as never to be uploaded


def read_folder(top: Path) -> Folder:
    evidence, unreadable = {}, {}
    for name in _listed(top, "evidence"):
        if not name.rpartition("/")[2].startswith("."):  # what a killed run was still writing
            try:
                evidence[name] = read_saved(Evidence, top / name)
            except UnreadableError as error:
                unreadable[name] = error.message
    release = [*_listed(top, WHEELS), *_listed(top, ARTIFACTS)]
    names = [*release, *_listed(top, TEST_WHEELS), *sorted(path.name for path in top.glob("*.whl"))]
    files = {}
    for name in names:
        files[name] = file_sha256(top / name) if (top / name).is_file() else ""
    refusals, private = {}, set()
    for name in release:
        if files[name] and (refusal := unpublishable(top / name)):
            refusals[name] = refusal
            if is_private(top / name):
                private.add(name)
    return Folder(evidence, unreadable, files, refusals, frozenset(private))


def _listed(top: Path, name: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, folders, files in os.walk(top / name, onerror=refuse):
        folders.sort()
        links = [folder for folder in folders if os.path.islink(os.path.join(parent, folder))]
        for file in sorted(files + links):
            if file != _FINDER_FILE:
                yield Path(parent, file).relative_to(top).as_posix()
