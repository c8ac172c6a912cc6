"""What `--peer` and `--no-tests` put in place of a project's config."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from coimport.config.peers import is_wheel_path, peer_name
from coimport.errors import UsageError
from coimport.model.config import Project
from coimport.model.plans import Overrides, Plan
from coimport.support.secrets import without_secrets


def read_peers(words: Sequence[str], project: Project) -> tuple[str, ...]:
    """Check the values of `--peer`, and write them as entries of `peers`."""
    entries: dict[object, str] = {}
    for word in words:
        try:
            name = peer_name(word)
        except ValueError:
            message = f"--peer {without_secrets(word)!r} is not a requirement or a wheel"
            raise UsageError(message, "Write it like 'scipy', 'scipy>=1.15' or 'dist/name.whl'.") from None
        if not is_wheel_path(word):
            if entries.setdefault((name, str(Requirement(word).marker)), word) != word:
                raise UsageError(f"--peer names {name} twice", "Give one range, and both of its ends are tested.")
        elif Path(word).is_file():
            entries[word] = _relative_to(project.root, word)
        else:
            raise UsageError(f"--peer {word} is not a file", "Check the path.")
    return tuple(entries.values())


def with_overrides(project: Project, overrides: Overrides) -> Project:
    config, given = project.config, project.given
    if overrides.peers:
        try:
            names = {peer_name(entry) for entry in overrides.peers}
        except ValueError:
            raise UsageError("the plan names a peer that is not a requirement", "Lock it again.") from None
        controls = [control for control in config.controls if names.issuperset(map(canonicalize_name, control.beside))]
        config = replace(config, peers=overrides.peers, controls=tuple(controls))
        given |= {"peers"}
    if overrides.no_tests:
        config = replace(config, test_command=None, controls=())
    return replace(project, config=config, given=given)


def as_gated(project: Project, plan: Plan) -> Project:
    """Apply a plan's overrides, unless they would let new wheels past the peers that the config lists."""
    if "peers" in project.given and not plan.overrides.releases:
        return project
    return with_overrides(project, plan.overrides)


def override_flags(overrides: Overrides) -> list[str]:
    words = []
    for pin in overrides.releases:
        words += ["--release", pin]
    for entry in overrides.peers:
        words += ["--peer", entry]
    if overrides.pre:
        words.append("--pre")
    if overrides.no_tests:
        words.append("--no-tests")
    return words


def _relative_to(root: Path, path: str) -> str:
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # on another drive
        return Path(path).absolute().as_posix()
