"""The cells that a config asks for. They depend on the project alone, never on the machine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from coimport.config.subjects import Subject, read_subject
from coimport.errors import IncompleteError, UsageError
from coimport.model.config import Config, Project
from coimport.model.plans import Cell
from coimport.model.targets import DEFAULT_ARCH, OLDEST_MINOR, RELEASE_TOOLCHAIN, Build, Target, normal_arch
from coimport.plan.cibuildwheel import selected_identifiers
from coimport.plan.identifiers import build_named
from coimport.plan.runners import has_runner
from coimport.support.words import some

_DEFAULT_MINORS = range(11, 15)
_FALLBACK_MINORS = range(OLDEST_MINOR, 16)


def plan_cells(project: Project) -> tuple[Cell, ...]:
    config = project.config
    subjects = [read_subject(project.root / path) for path in config.subjects]
    floors = [subject.abi3_minor or 0 for subject in subjects]
    abi3_minor = minor_of(config.abi3) if config.abi3 else max(floors) if all(floors) else None
    if config.builds:
        return tuple(replace(cell, discovered=True) for cell in _cells(_selected_builds(project), abi3_minor))
    return tuple(cells_of(config, config.pythons or default_pythons(subjects), abi3_minor))


def default_pythons(subjects: Sequence[Subject]) -> tuple[str, ...]:
    for minors in (_DEFAULT_MINORS, _FALLBACK_MINORS):
        if pythons := tuple(f"3.{n}" for n in minors if all(subject.admits(f"3.{n}") for subject in subjects)):
            return pythons
    raise UsageError("requires-python admits no Python that coimport can test", "Check it, or set `pythons`.")


def cells_of(config: Config, pythons: Iterable[str], abi3_minor: int | None) -> Iterator[Cell]:
    ordered = sorted(pythons, key=lambda python: (minor_of(python), python))
    builds = (
        Build(Target(platform, normal_arch(platform, arch), python.removesuffix("t"), "", "t" * ("t" in python)), tools)
        for platform in config.platforms
        for arch in config.archs.get(platform, (DEFAULT_ARCH[platform],))
        for tools in config.toolchains.get(platform, (RELEASE_TOOLCHAIN[platform],))
        for python in ordered
    )
    return _cells(builds, abi3_minor)


def cells_sharing(build: Build, pythons: Sequence[str]) -> list[Cell]:
    """One for each Python that a build's wheel is tested on."""
    return [Cell(f"{build.id}-py{python}" if len(pythons) > 1 else build.id, build, python) for python in pythons]


def matches(cell: Cell, globs: Iterable[str]) -> bool:
    """A build's id selects all of its cells, and a cell's id its repeats beside other versions of a peer."""
    return any(fnmatchcase(name, glob) for glob in globs for name in (cell.id, cell.build.id, cell.variant_of) if name)


def skips_tests(cell: Cell, config: Config) -> bool:
    identifiers = (cell.build.wheel_id, replace(cell.build, target=cell.target).wheel_id)
    by_identifier = any(fnmatchcase(name, glob) for glob in config.test_skip for name in identifiers)
    return bool(config.test_command) and (by_identifier or matches(cell, config.test_skip))


def select(cells: Sequence[Cell], globs: Sequence[str]) -> tuple[Cell, ...]:
    """With no globs, every cell. A glob that matches nothing is an error, even if others match."""
    for glob in globs:
        if not any(matches(cell, [glob]) for cell in cells):
            raise IncompleteError(f"no cell matches {glob!r}", f"The cells are {some((c.id for c in cells), 20)}.")
    return tuple(cell for cell in cells if not globs or matches(cell, globs))


def by_build(cells: Iterable[Cell]) -> dict[Build, list[Cell]]:
    grouped: dict[Build, list[Cell]] = {}
    for cell in cells:
        grouped.setdefault(cell.build, []).append(cell)
    return grouped


def minor_of(python: str) -> int:
    return int(python.partition(".")[2].removesuffix("t"))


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
            yield from (replace(build, toolchain=each) for each in config.toolchains.get(build.target.platform, ()))


def _cells(builds: Iterable[Build], abi3_minor: int | None) -> Iterator[Cell]:
    """CPythons from `abi3_minor` on share one build, made with the oldest of them."""
    groups: dict[Build, list[Build]] = {}
    for build in dict.fromkeys(builds):
        target = build.target
        has_stable_abi = not target.implementation and not target.abi_flags
        shares = abi3_minor and has_stable_abi and minor_of(target.python) >= abi3_minor
        groups.setdefault(replace(build, target=replace(target, python="")) if shares else build, []).append(build)
    for members in groups.values():
        yield from cells_sharing(members[0], [each.target.python + each.target.abi_flags for each in members])
