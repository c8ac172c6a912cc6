"""Lets `check` use what the project in the working folder says: its exercises, excuses and waivers."""

from dataclasses import replace
from pathlib import Path

from coimport.engine.exercises import read_exercises
from coimport.engine.request import Request
from coimport.errors import UsageError
from coimport.rules.evidence.frames import distribution_of_module


def with_project_here(request: Request) -> tuple[Request, list[str]]:
    """Add the project's config. The check may have nothing to do with it, so one that is wrong is only told of."""
    if not _is_in_a_project():
        return request, []
    from coimport.config.load import load_project
    from coimport.gate.waivers import apply_waivers

    checked = {package.distribution.name for package in request.packages}
    checked.update(distribution_of_module(module, request.inventory) for module in request.imports)
    try:
        project = load_project(Path.cwd(), required=False, upward=True)
        paths = {}
        for module, path in project.config.exercises.items():  # they bring in no module that is not being checked
            if distribution_of_module(module, request.inventory) in checked - {""}:
                paths[module] = project.root / path
        exercises = read_exercises(paths) | dict(request.exercises)
    except UsageError as error:
        return request, [f"This project's exercises and waivers were not used: {error.message}"]
    config = project.config
    return replace(
        request,
        exercises=exercises,
        alternatives=config.alternatives,
        excused=config.excused,
        waive=lambda finding: apply_waivers([finding], config.waivers)[0],
        diagnose=request.diagnose or bool(config.waivers),  # a waiver names a cause
    ), []


def _is_in_a_project() -> bool:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "coimport.toml").is_file() or (folder / "pyproject.toml").is_file():
            return True
    return False
