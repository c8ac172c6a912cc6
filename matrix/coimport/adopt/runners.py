"""What the nox and tox adapters share."""

import sys
from pathlib import Path

from coimport.config.load import load_project
from coimport.errors import CoimportError
from coimport.plan.cells import by_build, plan_cells


def run_command() -> list[str]:
    return [sys.executable, "-P", "-m", "coimport", "run"]


def build_ids(root: Path) -> list[str]:
    """Empty if the config is wrong. That must not break a project's other sessions, and `run` explains it."""
    try:
        return [build.id for build in by_build(plan_cells(load_project(root)))]
    except CoimportError:
        return []
