"""Reads from the config how a wheel is used, so that its isolated form can be compared with its shared one."""

from coimport.engine.exercises import read_exercises
from coimport.isolation.usage import Usage
from coimport.model.config import Project
from coimport.model.plans import Cell
from coimport.model.targets import Build
from coimport.plan.cells import skips_tests
from coimport.plan.pins import installable
from coimport.plan.wanted import peers_on, profiles_of


def usage_in_cell(project: Project, cell: Cell) -> Usage:
    config = project.config
    exercises = read_exercises({module: project.root / path for module, path in config.exercises.items()})
    return Usage(
        root=project.root,
        peers=installable(cell.peers, project.root),
        profiles=profiles_of(project),
        exercises=tuple(exercises.values()),
        timeout=config.timeout,
        test_command=None if skips_tests(cell, config) else config.test_command,
        test_requires=config.test_requirements,
        test_timeout=config.test_timeout,
    )


def usage_without_plan(project: Project, build: Build) -> Usage:
    """For a command that has no cells. A project with no config has no peers."""
    target = build.target
    peers = peers_on(target, project.config.peers, profiles_of(project)) if project.file else []
    return usage_in_cell(project, Cell(build.id, build, target.python + target.abi_flags, tuple(peers)))
