"""What git knows about a project's folder."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from coimport.errors import IncompleteError

# Set while a git hook runs, and about another repository than the one asked about.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


@dataclass(frozen=True)
class Checkout:
    top: Path
    commit: str
    tracked: Mapping[Path, str]  # in the whole repository, with git's object ids
    changed: frozenset[Path]  # tracked files that differ from the commit
    untracked: frozenset[Path]  # under the project's folder only, and not ignored


def read_checkout(root: Path) -> Checkout | None:
    """Ask git about a folder. None if git is missing or refuses, or has no commit with a file of it."""
    top_line = ask_git(root, "rev-parse", "--show-toplevel")
    commit = ask_git(root, "rev-parse", "--verify", "HEAD")
    if not top_line or not commit:
        return None
    top = Path(top_line.rstrip("\n")).resolve()
    tracked, hidden = {}, set()
    for record in _records(top, "ls-files", "--stage", "-v"):
        facts, _, name = record.partition("\t")
        tag, _, object_id, _ = facts.split()
        tracked[top / name] = object_id
        if tag != "H" and os.path.lexists(top / name):  # `git status` is told not to look at it
            hidden.add(top / name)
    if not any(path.is_relative_to(root) for path in tracked):
        return None
    status = _records(top, "status", "--porcelain", "--no-renames", "--untracked-files=no", "--ignore-submodules=none")
    changed = {top / record[3:] for record in status}
    for path in hidden:
        object_id = ask_git(top, "hash-object", "--", str(path)) or ""
        if object_id.strip() != tracked[path]:
            changed.add(path)
    untracked = (root / name for name in _records(root, "ls-files", "--others", "--exclude-standard"))
    return Checkout(top, commit.strip(), tracked, frozenset(changed), frozenset(untracked))


def _records(folder: Path, *arguments: str) -> list[str]:
    if (output := ask_git(folder, *arguments, "-z")) is None:
        raise IncompleteError(f"`git {arguments[0]}` failed in {folder}", "Run `git status` there to see why.")
    return output.split("\0")[:-1]


def ask_git(folder: Path, *arguments: str) -> str | None:
    # Not run_process, which keeps only the end of the output and mixes warnings into it.
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout)
