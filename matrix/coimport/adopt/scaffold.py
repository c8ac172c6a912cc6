"""Works out what `coimport init` adds to a project."""

import re
from dataclasses import replace
from pathlib import Path

from coimport.adopt.edits import Edit, appended
from coimport.adopt.first_config import config_edit
from coimport.adopt.publisher import Publisher, find_publishers, instructions
from coimport.adopt.workflows import WORKFLOW, Workflows, published_names
from coimport.config.load import PYPROJECT, is_configured, load_project
from coimport.errors import UsageError
from coimport.plan.checkout import read_checkout
from coimport.support.files import read_text
from coimport.support.shell import shell_line

_SESSIONS = """\
try:
    from coimport.nox import add_sessions
except ModuleNotFoundError:  # the other sessions work without coimport
    pass
else:
    add_sessions({})
"""


def scaffold(root: Path, requirement: str | None, *, publish: bool) -> tuple[list[Edit], str]:
    """List the edits, and say how to try the result. `requirement` is how the workflows install coimport."""
    if not any((root / name).is_file() for name in (PYPROJECT, "setup.py")) and not is_configured(root):
        raise UsageError(f"{root} has no {PYPROJECT} or setup.py", "Run `coimport init` in your project's folder.")
    project = load_project(root, required=False)  # a broken file is reported before anything is written
    checkout = read_checkout(root)
    workflows = Workflows(checkout.top if checkout else root, project, requirement)
    publishers = find_publishers(workflows.main)
    if publish and publishers:
        message = f"{publishers[0].workflow.name} publishes already, so --publish would upload each release twice"
        raise UsageError(message, "Leave --publish out, and coimport's job goes before the one that you have.")

    if workflows.builds(by_default=not publishers):
        session, noxfile = _noxfile(root / "noxfile.py")
        edits = [config_edit(root, builds=True), noxfile, workflows.building(session, publish=publish)]
        next_step = "Try it here: coimport run"
    elif publish:
        raise UsageError(f"{WORKFLOW} only tests, and cannot publish", "Remove it, and run this again.")
    else:
        steps = [instructions(publisher, workflows.main, root) for publisher in publishers if _lacks_gate(publisher)]
        edits = [config_edit(root, builds=False), replace(workflows.reusable(), next_step="\n\n".join(steps))]
        next_step = _try_on_existing_wheels(published_names(project))
    return [*edits, workflows.weekly()], next_step


def _try_on_existing_wheels(names: list[str]) -> str:
    if not names:
        return "Try it here, on a folder of your wheels: coimport run --wheels wheelhouse"
    words = ["coimport", "run"]
    for name in names:
        words += ["--release", name]
    return f"Try it here, on your newest release: {shell_line(words)}"


def _lacks_gate(publisher: Publisher) -> bool:
    return WORKFLOW not in read_text(publisher.workflow)


def _noxfile(path: Path) -> tuple[str, Edit]:
    """Name coimport's session, and add it."""
    text = read_text(path) if path.exists() else ""
    session = _session_name(text)
    if re.search(r"^[^#\n]*\b(coimport\.nox|from coimport import nox)\b", text, re.MULTILINE):
        return session, Edit(path, "has coimport's sessions already")
    lines = _SESSIONS.format("" if session == "matrix" else f'"{session}"')
    content = appended(path.read_bytes() if path.exists() else b"", lines, 2)
    return session, Edit(path, f"added the session `{session}`, and one for each build", content)


def _session_name(noxfile: str) -> str:
    """Choose `matrix`, unless the project has a session of that name already."""
    if chosen := re.search(r"""add_sessions\((?:name=)?["'](\w+)""", noxfile):
        return chosen[1]
    return "coimport" if re.search(r"""^def matrix\(|name=["']matrix["']""", noxfile, re.MULTILINE) else "matrix"
