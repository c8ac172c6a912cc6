"""Works out what `coimport init` adds to a project."""

import json
import re
import tomllib
from importlib import resources
from pathlib import Path

from coimport.adopt.edits import Edit, appended, edited
from coimport.config.load import OWN_FILE, PYPROJECT, is_configured, load_project
from coimport.config.subjects import read_subject
from coimport.errors import UsageError
from coimport.model.config import Config
from coimport.plan.cells import default_pythons
from coimport.plan.checkout import read_checkout
from coimport.support.files import read_text

WORKFLOW = ".github/workflows/coimport.yml"
GAP = 'COIMPORT_REQUIREMENT: "" # TODO: run `coimport init --source URL` to fill this in'


def scaffold(root: Path, requirement: str | None) -> list[Edit]:
    """`requirement` is how the workflow installs coimport. Without one, it gets a marked gap."""
    if not any((root / name).is_file() for name in (PYPROJECT, "setup.py")) and not is_configured(root):
        raise UsageError(f"{root} has no {PYPROJECT} or setup.py", "Run `coimport init` in your project's folder.")
    load_project(root, required=False)  # a broken file is reported before anything is written
    noxfile = read_text(root / "noxfile.py") if (root / "noxfile.py").exists() else ""
    session = session_name(noxfile)
    return [_config(root), _noxfile(root / "noxfile.py", noxfile, session), _workflow(root, requirement, session)]


def session_name(noxfile: str) -> str:
    """`matrix`, unless the project has a session of that name already."""
    if chosen := re.search(r"""add_sessions\((?:name=)?["'](\w+)""", noxfile):
        return chosen[1]
    return "coimport" if re.search(r"""^def matrix\(|name=["']matrix["']""", noxfile, re.MULTILINE) else "matrix"


def _config(root: Path) -> Edit:
    pyproject, own = root / PYPROJECT, root / OWN_FILE
    if is_configured(root):
        return Edit(own if own.exists() else pyproject, "has a config already")
    settings = (
        f"# pythons = {json.dumps(default_pythons([read_subject(root)]))}\n"
        f"# platforms = {json.dumps(Config.platforms)}\n"
        f"# peers = {json.dumps(Config.peers)}\n"
        "# An exercise is a few lines that make a module do native work, such as throwing an exception.\n"
        '# exercises."package._module" = "tests/smoke.py"\n'
    )
    table = f"[tool.coimport]\n{settings}"
    # A new pyproject.toml would change how a setup.py project builds, and an inline `tool` table takes no additions.
    if pyproject.exists() and _is_toml(f"{read_text(pyproject)}\n{table}"):
        return Edit(pyproject, "added [tool.coimport]", appended(pyproject, table, 1))
    return Edit(own, "created", settings.encode())


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _noxfile(path: Path, text: str, session: str) -> Edit:
    if re.search(r"^[^#\n]*\b(coimport\.nox|from coimport import nox)\b", text, re.MULTILINE):
        return Edit(path, "has coimport's sessions already")
    late = "  # noqa: E402" if text.strip() else ""
    argument = "" if session == "matrix" else f'"{session}"'
    lines = f"from coimport.nox import add_sessions{late}\n\nadd_sessions({argument})\n"
    return Edit(path, f"added the session `{session}`, and one for each build", appended(path, lines, 2))


def _workflow(root: Path, requirement: str | None, session: str) -> Edit:
    checkout = read_checkout(root)
    top = checkout.top if checkout else root
    path = top / WORKFLOW
    setting = f"COIMPORT_REQUIREMENT: {json.dumps(requirement)}" if requirement else GAP
    lacking = "it fails until you pass --source URL, since no runner could fetch this copy of coimport"
    if path.exists():
        if GAP not in read_text(path):
            return Edit(path, "exists already")
        if not requirement:
            return Edit(path, f"exists already, and {lacking}")
        return Edit(path, f"now installs {requirement}", edited(path, lambda text, _: text.replace(GAP, setting)))
    text = resources.files("coimport.adopt").joinpath("workflow.yml").read_text("utf-8")
    text = text.replace("nox -s matrix", f"nox -s {session}")
    if top != root:
        text = text.replace(
            "working-directory: .", f"working-directory: {json.dumps(root.relative_to(top).as_posix())}"
        )
    summary = f"created; it installs {requirement}" if requirement else f"created, but {lacking}"
    return Edit(path, summary, text.replace(GAP, setting).encode())
