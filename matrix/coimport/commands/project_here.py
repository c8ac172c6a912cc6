"""Lets `check` use what the project in the working folder says about its modules."""

from dataclasses import replace
from pathlib import Path

from coimport.engine.modules import read_exercises
from coimport.engine.request import Request
from coimport.errors import UsageError
from coimport.rules.evidence.frames import distribution_of_module


def with_project_here(request: Request) -> tuple[Request, list[str]]:
    """Its exercises count for the modules that are being checked, and bring in no other.

    The check may have nothing to do with the project, so a config that cannot be read is only told of.
    """
    folders = (Path.cwd(), *Path.cwd().parents)
    if not any((folder / name).is_file() for folder in folders for name in ("coimport.toml", "pyproject.toml")):
        return request, []
    from coimport.config.load import load_project

    def owner(module: str) -> str:
        return distribution_of_module(module, request.inventory)

    checked = {*(each.distribution.name for each in request.packages), *map(owner, request.imports)} - {""}
    try:
        project = load_project(Path.cwd(), required=False, upward=True)
        config = project.config
        paths = {module: project.root / path for module, path in config.exercises.items() if owner(module) in checked}
        exercises = read_exercises(paths) | dict(request.exercises)
    except UsageError as error:
        return request, [f"This project's exercises were not used: {error.message}"]
    return replace(request, exercises=exercises, alternatives=config.alternatives, excused=config.excused), []
