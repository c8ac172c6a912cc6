"""The cells that a config asks for. They depend on the project alone, never on the machine."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from coimport.config.subjects import OLDEST_MINOR, Subject, read_subject
from coimport.errors import IncompleteError, UsageError
from coimport.model.config import Config, Project
from coimport.model.plans import Cell
from coimport.model.targets import DEFAULT_ARCH, RELEASE_TOOLCHAIN, Build, Target, normal_arch

_DEFAULT_MINORS = range(11, 15)
_FALLBACK_MINORS = range(OLDEST_MINOR, 16)


def plan_cells(project: Project) -> tuple[Cell, ...]:
    config = project.config
    subjects = [read_subject(project.root / path) for path in config.subjects]
    floors = [subject.abi3_minor or 0 for subject in subjects]
    abi3_minor = _minor(config.abi3) if config.abi3 else max(floors) if all(floors) else None
    return tuple(cells_of(config, config.pythons or default_pythons(subjects), abi3_minor))


def default_pythons(subjects: Sequence[Subject]) -> tuple[str, ...]:
    for minors in (_DEFAULT_MINORS, _FALLBACK_MINORS):
        if pythons := tuple(f"3.{n}" for n in minors if all(subject.admits(f"3.{n}") for subject in subjects)):
            return pythons
    raise UsageError("requires-python admits no Python that coimport can test", "Check it, or set `pythons`.")


def cells_of(config: Config, pythons: Iterable[str], abi3_minor: int | None) -> Iterator[Cell]:
    """Pythons from `abi3_minor` on share one build, made with the oldest of them."""
    ordered = sorted(set(pythons), key=_minor)
    sharing = [python for python in ordered if abi3_minor and _minor(python) >= abi3_minor]
    for platform in dict.fromkeys(config.platforms):
        archs = (normal_arch(platform, arch) for arch in config.archs.get(platform, (DEFAULT_ARCH[platform],)))
        for arch in dict.fromkeys(archs):
            for toolchain in dict.fromkeys(config.toolchains.get(platform, (RELEASE_TOOLCHAIN[platform],))):
                for python in ordered:
                    shared = python in sharing and len(sharing) > 1
                    build = Build(Target(platform, arch, sharing[0] if shared else python), toolchain)
                    yield Cell(f"{build.id}-py{python}" if shared else build.id, build, python)


def matches(cell: Cell, globs: Iterable[str]) -> bool:
    """A build's id selects all of its cells."""
    return any(fnmatchcase(name, glob) for glob in globs for name in (cell.id, cell.build.id))


def select(cells: Sequence[Cell], globs: Sequence[str]) -> tuple[Cell, ...]:
    """With no globs, every cell. A glob that matches nothing is an error, even if others match."""
    for glob in globs:
        if not any(matches(cell, [glob]) for cell in cells):
            raise IncompleteError(f"no cell matches {glob!r}", f"The cells are {', '.join(c.id for c in cells)}.")
    return tuple(cell for cell in cells if not globs or matches(cell, globs))


def by_build(cells: Iterable[Cell]) -> dict[Build, list[Cell]]:
    grouped: dict[Build, list[Cell]] = {}
    for cell in cells:
        grouped.setdefault(cell.build, []).append(cell)
    return grouped


def _minor(python: str) -> int:
    return int(python.partition(".")[2])
