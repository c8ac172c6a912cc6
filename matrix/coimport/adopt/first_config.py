"""The config that `coimport init` starts a project with."""

import json
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from coimport.adopt.cibuildwheel_tests import command_in, left_behind, requirements_in, skips_in
from coimport.adopt.edits import Edit, appended
from coimport.config.load import OWN_FILE, PYPROJECT, is_configured
from coimport.config.subjects import read_subject
from coimport.model.config import Config
from coimport.plan.cells import default_pythons
from coimport.plan.cibuildwheel import cibuildwheel_settings
from coimport.support.files import read_text


def config_edit(root: Path, *, builds: bool) -> Edit:
    """`builds` says whether coimport is to build the wheels. If not, the settings for that are left out."""
    pyproject, own = root / PYPROJECT, root / OWN_FILE
    if is_configured(root):
        return Edit(own if own.exists() else pyproject, "has a config already")
    cibuildwheel = cibuildwheel_settings(root)
    settings = _build_settings(root, cibuildwheel) if builds else ""
    settings += (
        f"{_test_settings(root, cibuildwheel or {})}"
        f"# peers = {json.dumps(Config.peers)}\n"
        "# An exercise is a few lines that make a module do native work, such as throwing an exception.\n"
        '# exercises."package._module" = "tests/smoke.py"\n'
    )
    step = ""
    if keys := left_behind(cibuildwheel or {}):
        step = f"These cibuildwheel settings were not copied: {', '.join(keys)}.\n"
        step += "Check that `test-command` and `test-requires` in coimport's config work without them."
    table = f"[tool.coimport]\n{settings}"
    # A new pyproject.toml would change how a setup.py project builds, and an inline `tool` table takes no additions.
    if pyproject.exists() and _is_toml(f"{read_text(pyproject)}\n{table}"):
        return Edit(pyproject, "added [tool.coimport]", appended(pyproject.read_bytes(), table, 1), step)
    return Edit(own, "created", settings.encode(), step)


def _build_settings(root: Path, cibuildwheel: dict[str, Any] | None) -> str:
    platforms = f"# platforms = {json.dumps(Config.platforms)}\n"
    if cibuildwheel is None:
        return f"# pythons = {json.dumps(default_pythons([read_subject(root)]))}\n{platforms}"
    return f'builds = "cibuildwheel"\n{platforms}'


def _test_settings(root: Path, cibuildwheel: dict[str, Any]) -> str:
    command = command_in(cibuildwheel)
    if not command:
        return ""
    table = {
        "test-command": command,
        "test-requires": requirements_in(cibuildwheel, root),
        "test-skip": skips_in(cibuildwheel),
    }
    return tomlkit.dumps({key: value for key, value in table.items() if value})


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True
