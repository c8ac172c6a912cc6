"""Sessions for a noxfile: `coimport.nox.add_sessions()`."""

from collections.abc import Sequence
from pathlib import Path

import nox

from coimport.adopt.runners import build_ids, run_command


def add_sessions(name: str = "matrix", project: str | Path = ".") -> None:
    """Adds a session that runs what this machine can, and one named after each build. None of them is ever skipped."""
    root = Path(project).absolute()
    _add(name, "Build the wheels and test them beside their peers.", root, ())
    for build in build_ids(root):
        _add(build, "Build this wheel and test it beside its peers.", root, ("--cell", build))


def _add(name: str, description: str, root: Path, options: Sequence[str]) -> None:
    def run(session: nox.Session) -> None:
        session.chdir(root)
        session.run(*run_command(), *options, *session.posargs, external=True)

    run.__doc__ = description
    # With no Python of its own, nox has no missing interpreter to skip for: coimport finds them, or fails.
    nox.session(name=name, venv_backend="none", default=not options)(run)
