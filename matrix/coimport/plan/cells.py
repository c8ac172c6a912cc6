"""The cells that a config asks for. They depend on the project alone, never on the machine."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from coimport.config.subjects import Subject, read_subject
from coimport.errors import UsageError
from coimport.model.config import Config, Project
from coimport.model.plans import Cell
from coimport.model.targets import (
    DEFAULT_ARCH,
    NEWEST_MINOR,
    OLDEST_MINOR,
    RELEASE_TOOLCHAIN,
    Build,
    Target,
    normal_arch,
)
from coimport.plan.cibuildwheel import selected_identifiers
from coimport.plan.identifiers import build_named
from coimport.plan.runners import has_runner

_DEFAULT_MINORS = range(11, 15)


def plan_cells(project: Project) -> tuple[Cell, ...]:
    """List the cells of the wheels that coimport builds. Only `pythons` can leave out a Python that a wheel serves."""
    config = project.config
    subjects = [read_subject(project.root / path) for path in config.subjects]
    abi3_minor = _abi3_minor(config, subjects)
    if config.pythons and not config.builds:
        return tuple(cells_of(config, config.pythons, abi3_minor))
    if config.builds:
        chosen = [replace(cell, discovered=True) for cell in _cells(_selected_builds(project), abi3_minor)]
    else:
        chosen = cells_of(config, default_pythons(subjects), abi3_minor)
    cells = []
    for build, its_cells in by_build(chosen).items():
        if abi3_minor and _has_stable_abi(build, abi3_minor):
            cells += _for_every_python_served(its_cells, abi3_minor, subjects)
        else:
            cells += its_cells
    return tuple(cells)


def default_pythons(subjects: Sequence[Subject]) -> tuple[str, ...]:
    pythons = _admitted(_DEFAULT_MINORS, subjects) or _admitted(range(OLDEST_MINOR, NEWEST_MINOR + 1), subjects)
    if not pythons:
        raise UsageError("requires-python admits no Python that coimport can test", "Check it, or set `pythons`.")
    return tuple(pythons)


def cells_of(config: Config, pythons: Iterable[str], abi3_minor: int | None) -> list[Cell]:
    ordered = sorted(pythons, key=_age)
    builds = []
    for platform in config.platforms:
        archs = config.archs.get(platform, (DEFAULT_ARCH[platform],))
        toolchains = config.toolchains.get(platform, (RELEASE_TOOLCHAIN[platform],))
        for arch, toolchain, python in itertools.product(archs, toolchains, ordered):
            version = python.removesuffix("t")
            target = Target(platform, normal_arch(platform, arch), version, abi_flags=python.removeprefix(version))
            builds.append(Build(target, toolchain))
    return _cells(builds, abi3_minor)


def cells_sharing(build: Build, pythons: Sequence[str]) -> list[Cell]:
    """Make one cell for each Python that a build's wheel is tested on."""
    return [Cell(f"{build.id}-py{python}" if len(pythons) > 1 else build.id, build, python) for python in pythons]


def matches(cell: Cell, globs: Iterable[str]) -> bool:
    """A build's id selects all of its cells, and a cell's id its repeats beside other versions of a peer."""
    return _any_matches([cell.id, cell.build.id, cell.variant_of or cell.id], globs)


def skips_tests(cell: Cell, config: Config) -> bool:
    identifiers = (cell.build.wheel_id, replace(cell.build, target=cell.target).wheel_id)
    is_listed = _any_matches(identifiers, config.test_skip) or matches(cell, config.test_skip)
    return bool(config.test_command) and is_listed


def config_in(cell: Cell, config: Config) -> Config:
    """Take out of the config what may need a package that this cell leaves out. The cell that it repeats does that."""
    if not cell.leaves_out:
        return config
    policy = replace(config.policy, require_exercises=False)
    return replace(config, test_command=None, test_requires=(), contracts=(), unload=(), policy=policy)


def subject_paths(cell: Cell, project: Project) -> list[str]:
    """List the folders of the projects that are built for the cell."""
    paths = []
    for path in () if cell.wheels else project.config.subjects:
        if not cell.leaves_out or read_subject(project.root / path).name not in cell.leaves_out:
            paths.append(path)
    return paths


def by_build(cells: Iterable[Cell]) -> dict[Build, list[Cell]]:
    grouped: dict[Build, list[Cell]] = {}
    for cell in cells:
        grouped.setdefault(cell.build, []).append(cell)
    return grouped


def minor_of(python: str) -> int:
    return int(python.partition(".")[2].rstrip("td"))


def _any_matches(names: Iterable[str], globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for name, glob in itertools.product(names, globs))


def _selected_builds(project: Project) -> Iterator[Build]:
    config = project.config
    first, *others = (selected_identifiers(project.root / path, config, config.platforms) for path in config.subjects)
    if any(set(other) != set(first) for other in others):
        message = "the subjects' cibuildwheel settings select different wheels"
        raise UsageError(message, "Give them the same settings, or give each subject its own coimport config.")
    if not first:
        raise UsageError("the cibuildwheel settings select no wheel", "Check `build` and `skip`, and `platforms`.")
    for build in map(build_named, first):
        yield build
        if has_runner(build.target) and build.target.arch != "universal2":
            for toolchain in config.toolchains.get(build.target.platform, ()):
                yield replace(build, toolchain=toolchain)


def _cells(builds: Iterable[Build], abi3_minor: int | None) -> list[Cell]:
    """CPythons from `abi3_minor` on share one build, made with the oldest of them."""
    groups: dict[Build, list[Build]] = {}
    for build in dict.fromkeys(builds):
        key = build
        if abi3_minor and _has_stable_abi(build, abi3_minor):
            key = replace(build, target=replace(build.target, python=""))
        groups.setdefault(key, []).append(build)
    cells = []
    for members in groups.values():
        cells += cells_sharing(members[0], [build.target.python + build.target.abi_flags for build in members])
    return cells


def _for_every_python_served(cells: Sequence[Cell], abi3_minor: int, subjects: Sequence[Subject]) -> list[Cell]:
    """Add to one stable-ABI build's cells the other Pythons that will install its wheel."""
    build = cells[0].build
    oldest = max(abi3_minor, OLDEST_MINOR)
    if any(subject.tags_as_built for subject in subjects):
        oldest = minor_of(build.target.python)
    chosen = {cell.python: cell for cell in cells}
    pythons = set(chosen)
    for python in _admitted(range(oldest, NEWEST_MINOR + 1), subjects):
        if has_runner(replace(cells[0].target, python=python)):
            pythons.add(python)
    widened = []
    for cell in cells_sharing(build, sorted(pythons, key=_age)):
        widened.append(replace(cell, discovered=cell.python not in chosen or chosen[cell.python].discovered))
    return widened


def _abi3_minor(config: Config, subjects: Sequence[Subject]) -> int | None:
    if config.abi3:
        return minor_of(config.abi3)
    floors = [subject.abi3_minor or 0 for subject in subjects]
    return max(floors) if all(floors) else None


def _has_stable_abi(build: Build, abi3_minor: int) -> bool:
    target = build.target
    return not target.implementation and not target.abi_flags and minor_of(target.python) >= abi3_minor


def _admitted(minors: Iterable[int], subjects: Sequence[Subject]) -> list[str]:
    pythons = []
    for minor in minors:
        if all(subject.admits(f"3.{minor}") for subject in subjects):
            pythons.append(f"3.{minor}")
    return pythons


def _age(python: str) -> tuple[int, str]:
    return minor_of(python), python
