"""Identifies the source that a run tested."""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from coimport.model.config import Project
from coimport.model.plans import Plan
from coimport.model.results import Source
from coimport.plan.checkout import Checkout, read_checkout
from coimport.plan.outputs import Outputs
from coimport.support.files import digest_of, file_sha256

_LARGEST_TEXT = 16 * 2**20


def source_of(project: Project, plan: Plan, out: Path) -> Source:
    """Identify what a run takes from the project. For wheels from elsewhere, that is only what tests them."""
    config = project.config
    if not plan.files or config.test_command or config.controls:
        return identify_source(project.root, [out], [file.name for file in plan.files if file.is_sdist])
    return Source(None, False, named_files_digest(project))


def named_files_digest(project: Project) -> str:
    """Hash the exercises, profiles and models that the config names."""
    config = project.config
    paths = (*config.exercises.values(), *config.profiles, *config.models)
    return digest_of(project.file is not None, {path: _content(project.root / path) for path in paths})


def identify_source(root: Path, ignore: Sequence[Path] = (), release: Collection[str] = ()) -> Source:
    """Give the same on every machine with the same files. `ignore` names a run's folder or results."""
    root = root.resolve()
    outputs = Outputs(root, ignore, release)
    checkout = read_checkout(root)
    if checkout is None:
        return Source(None, False, _digest(root, {path: _content(path) for path in _walk(root, outputs)}))
    # Git's own ids serve for unchanged files: they cost nothing, and no checkout filter changes them.
    edited = _edited(checkout, outputs)
    contents = {**checkout.tracked, **{path: _content(path) for path in edited}}
    return Source(checkout.commit, bool(edited), _digest(checkout.top, contents))


def source_files(root: Path, ignore: Sequence[Path] = ()) -> list[Path]:
    """List the project's files under `root`, sorted. In git: the tracked ones, and new ones that aren't ignored."""
    real = root.resolve()
    outputs = Outputs(real, ignore)
    checkout = read_checkout(real)
    paths = _walk(real, outputs) if checkout is None else {*checkout.tracked, *_edited(checkout, outputs)}
    found = []
    for resolved in paths:
        if not resolved.is_relative_to(real):
            continue
        path = root / resolved.relative_to(real)
        if _is_folder(path):  # a submodule, or a repository within this one
            found += source_files(path, ignore)
        elif os.path.lexists(path):
            found.append(path)
    return sorted(found)


def uncommitted_files(root: Path, ignore: Sequence[Path] = ()) -> list[str]:
    """List what makes the tree dirty, for messages."""
    root = root.resolve()
    checkout = read_checkout(root)
    if checkout is None:
        return []
    return sorted(path.relative_to(checkout.top).as_posix() for path in _edited(checkout, Outputs(root, ignore)))


def _edited(checkout: Checkout, outputs: Outputs) -> set[Path]:
    new = {path for path in checkout.untracked if not outputs.has_file(path)}
    return new | {path for path in checkout.changed if not outputs.is_rewritten_by_runs(path)}


def _walk(root: Path, outputs: Outputs) -> Iterator[Path]:
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not outputs.has_folder(Path(parent, name))]
        links = [name for name in folders if os.path.islink(Path(parent, name))]
        for name in files + links:
            if not outputs.has_file(Path(parent, name)):
                yield Path(parent, name)


def _digest(top: Path, contents: dict[Path, str]) -> str:
    return digest_of({path.relative_to(top).as_posix(): content for path, content in contents.items()})


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _content(path: Path) -> str:
    if _is_folder(path):
        return identify_source(path).digest
    if not path.is_file():  # deleted, special, or a link to a folder or to nothing
        return os.readlink(path) if path.is_symlink() else ""
    if path.stat().st_size > _LARGEST_TEXT:
        return file_sha256(path)
    data = path.read_bytes()
    return hashlib.sha256(data if b"\0" in data else data.replace(b"\r\n", b"\n")).hexdigest()
