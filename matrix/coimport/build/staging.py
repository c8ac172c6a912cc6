"""A private copy of the sources, so that a build can neither change them nor pick up what an earlier one left."""

import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from coimport.build.sources import Sources
from coimport.hosts.links import link
from coimport.plan.checkout import ask_git

_LEVELS_ABOVE = 3
_PATHS_PER_CALL = 100
_LARGEST_COPIED_NEIGHBOUR = 64 * 2**20
_HISTORY = ("objects", "refs", "reftable", "info")


def stage(sources: Sources, work: Path, skipped: list[str]) -> Path:
    """Returns the copy. The folders around it hold links to the real neighbours, so that `../include` still works.

    `skipped` gets a line for the log about each neighbour that the build will not see.
    """
    root, repository = sources.root, repository_of(sources.root)
    depth = max(_LEVELS_ABOVE, len(root.relative_to(repository).parts) if repository else 0)
    top = [root, *root.parents][: depth + 1][-1]
    copy = work / root.relative_to(top)
    copy.mkdir(parents=True)
    for name in sources.files:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(root / name, copy / name)
        (copy / name).chmod((copy / name).stat().st_mode | stat.S_IWUSR)
    for name in sources.borrowed:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        link(root / name, copy / name)
    for real, shadow in zip(root.parents, copy.parents[: len(root.relative_to(top).parts)], strict=False):
        skipped += _link_neighbours(real, shadow)
    if repository:
        _shadow_repository(repository, work / repository.relative_to(top), root)
    return copy


def repository_of(folder: Path) -> Path | None:
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
    return None


def hide_from_git(repository: Path, names: list[str]) -> None:
    """Keeps what staging did to these files from making a version that is read from git look dirty."""
    for start in range(0, len(names), _PATHS_PER_CALL):
        ask_git(repository, "update-index", "--assume-unchanged", "--", *names[start : start + _PATHS_PER_CALL])


def _shadow_repository(real: Path, shadow: Path, root: Path) -> None:
    """Shares the history, with an index of its own."""
    answer = ask_git(real, "rev-parse", "--absolute-git-dir", "--git-common-dir")
    if answer is None:
        return
    own, common = (real / line for line in answer.splitlines())
    private = shadow / ".git"
    private.mkdir()
    copied = {"HEAD": own, "index": own, "config": common, "packed-refs": common, "shallow": common}
    for name, folder in copied.items():
        if (folder / name).is_file():
            shutil.copy2(folder / name, private / name)
    for name in _HISTORY:
        if (common / name).is_dir():
            link(common / name, private / name)
    configure = ("config", "--file", str(private / "config"))
    ask_git(shadow.parent, *configure, "--unset", "core.worktree")  # a submodule has one
    # A build that runs `git submodule update` must leave alone those that were copied.
    paths = ask_git(real, "config", "--file", ".gitmodules", "-z", "--get-regexp", r"\.path$") or ""
    for record in paths.split("\0")[:-1]:
        key, _, path = record.partition("\n")
        if (real / path / ".git").exists():
            ask_git(shadow, *configure, f"{key.removesuffix('.path')}.update", "none")
    hide_from_git(shadow, _changed_by_staging(real, root))


def _changed_by_staging(repository: Path, root: Path) -> list[str]:
    """Lists where the copy differs from the commit: in its neighbours, and wherever it followed a link."""
    names = []
    for record in (ask_git(repository, "ls-files", "--stage", "-z") or "").split("\0")[:-1]:
        facts, _, name = record.partition("\t")
        is_plain_file = facts.startswith("100")
        if not is_plain_file or root not in (repository / name).parents:
            names.append(name)
    return names


def _link_neighbours(real: Path, shadow: Path) -> Iterator[str]:
    try:
        names = os.listdir(real)
    except OSError:  # a folder above the project need not be readable
        return
    for name in names:
        if name == ".git" or os.path.lexists(shadow / name):
            continue
        try:
            link(real / name, shadow / name, largest_copied=_LARGEST_COPIED_NEIGHBOUR)
        except OSError as error:
            yield f"coimport: the build cannot see {real / name}: {error.strerror}\n"
