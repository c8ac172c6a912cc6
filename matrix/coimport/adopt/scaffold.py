"""Works out what `coimport init` adds to a project."""

import json
import re
import shlex
import tomllib
from dataclasses import replace
from importlib import resources
from pathlib import Path

import tomlkit

from coimport.adopt.cibuildwheel_tests import command_in, left_behind, requirements_in, skips_in
from coimport.adopt.edits import Edit, appended, edited
from coimport.adopt.publisher import Publisher, find_publishers, instructions
from coimport.config.load import OWN_FILE, PYPROJECT, is_configured, load_project
from coimport.config.subjects import read_subject
from coimport.errors import UsageError
from coimport.model.config import Config, Project
from coimport.plan.cells import default_pythons
from coimport.plan.checkout import read_checkout
from coimport.plan.cibuildwheel import cibuildwheel_settings
from coimport.support.files import read_text

WORKFLOW = ".github/workflows/coimport.yml"
GAP = 'COIMPORT_REQUIREMENT: "" # TODO: run `coimport init --source URL` to fill this in'
_SDIST = 'python -m build --sdist --outdir "$RUNNER_TEMP/inputs"'
_SESSIONS = """\
try:
    from coimport.nox import add_sessions
except ModuleNotFoundError:  # the other sessions work without coimport
    pass
else:
    add_sessions({})
"""
# What coimport 0.1 wrote.
_UNGUARDED = re.compile(r"(?m)^from coimport\.nox import add_sessions\b.*\n\r?\nadd_sessions\((.*)\)\r?\n")


def scaffold(root: Path, requirement: str | None) -> list[Edit]:
    """`requirement` is how the workflow installs coimport. Without one, it gets a marked gap."""
    if not any((root / name).is_file() for name in (PYPROJECT, "setup.py")) and not is_configured(root):
        raise UsageError(f"{root} has no {PYPROJECT} or setup.py", "Run `coimport init` in your project's folder.")
    project = load_project(root, required=False)  # a broken file is reported before anything is written
    noxfile = read_text(root / "noxfile.py") if (root / "noxfile.py").exists() else ""
    session = session_name(noxfile)
    checkout = read_checkout(root)
    path = (checkout.top if checkout else root) / WORKFLOW
    publishers = find_publishers(path)
    workflow = _workflow(path, _workflow_text(path, project, session, reusable=bool(publishers)), requirement)
    steps = [instructions(each, path, root) for each in publishers if _is_reusable_and_uncalled(workflow, each)]
    workflow = replace(workflow, next_step="\n\n".join(steps))
    return [_config(root), _noxfile(root / "noxfile.py", noxfile, session), workflow]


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
        f"{_builds(root)}"
        f"# platforms = {json.dumps(Config.platforms)}\n"
        f"# peers = {json.dumps(Config.peers)}\n"
        "# An exercise is a few lines that make a module do native work, such as throwing an exception.\n"
        '# exercises."package._module" = "tests/smoke.py"\n'
    )
    table, step = f"[tool.coimport]\n{settings}", ""
    if keys := left_behind(cibuildwheel_settings(root) or {}):
        step = f"These cibuildwheel settings were not copied: {', '.join(keys)}.\n"
        step += "Check that `test-command` and `test-requires` in coimport's config work without them."
    # A new pyproject.toml would change how a setup.py project builds, and an inline `tool` table takes no additions.
    if pyproject.exists() and _is_toml(f"{read_text(pyproject)}\n{table}"):
        return Edit(pyproject, "added [tool.coimport]", appended(pyproject, table, 1), step)
    return Edit(own, "created", settings.encode(), step)


def _builds(root: Path) -> str:
    settings = cibuildwheel_settings(root)
    if settings is None:
        return f"# pythons = {json.dumps(default_pythons([read_subject(root)]))}\n"
    table: dict[str, object] = {"builds": "cibuildwheel"}
    if command := command_in(settings):
        table["test-command"] = command
        table |= {"test-requires": requirements_in(settings, root), "test-skip": skips_in(settings)}
    return tomlkit.dumps({key: value for key, value in table.items() if value})


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _noxfile(path: Path, text: str, session: str) -> Edit:
    if _UNGUARDED.search(text):

        def guard(old: str, newline: str) -> str:
            return _UNGUARDED.sub(lambda found: _SESSIONS.format(found[1]).replace("\n", newline), old, count=1)

        return Edit(path, "now also works where coimport is not installed", edited(path, guard))
    if re.search(r"^[^#\n]*\b(coimport\.nox|from coimport import nox)\b", text, re.MULTILINE):
        return Edit(path, "has coimport's sessions already")
    lines = _SESSIONS.format("" if session == "matrix" else f'"{session}"')
    return Edit(path, f"added the session `{session}`, and one for each build", appended(path, lines, 2))


def _workflow(path: Path, text: str, requirement: str | None) -> Edit:
    setting = f"COIMPORT_REQUIREMENT: {json.dumps(requirement)}" if requirement else GAP
    lacking = "it cannot install coimport until you run `coimport init --source URL`"
    if path.exists():
        if GAP not in read_text(path):
            return Edit(path, "exists already")
        if not requirement:
            return Edit(path, f"exists already, but {lacking}")
        return Edit(path, f"now installs {requirement}", edited(path, lambda old, _: old.replace(GAP, setting)))
    summary = f"created; it installs {requirement}" if requirement else f"created, but {lacking}"
    return Edit(path, summary, text.replace(GAP, setting).encode())


def _workflow_text(path: Path, project: Project, session: str, *, reusable: bool) -> str:
    template = "reusable_workflow.yml" if reusable else "workflow.yml"
    text = resources.files("coimport.adopt").joinpath(template).read_text("utf-8")
    text = text.replace("nox -s matrix", f"nox -s {session}")
    if project.config.subjects != (".",):
        commands = (f"{_SDIST} {shlex.quote(subject)}" for subject in project.config.subjects)
        text = text.replace(f"{_SDIST} .", json.dumps(" && ".join(commands)))
    if (top := path.parents[2]) != project.root:
        folder = json.dumps(project.root.relative_to(top).as_posix())
        text = text.replace("working-directory: .", f"working-directory: {folder}")
    return text


def _is_reusable_and_uncalled(workflow: Edit, publisher: Publisher) -> bool:
    text = read_text(workflow.path) if workflow.path.exists() else "workflow_call"
    return "workflow_call" in text and WORKFLOW not in read_text(publisher.workflow)
