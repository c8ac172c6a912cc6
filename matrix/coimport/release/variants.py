"""Every wheel that a run needs: read from a folder, or built side by side and once each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.errors import BuildError, IncompleteError
from coimport.isolation.subjects import BuiltWheel, build_subject
from coimport.model.config import Control, Isolation, Project, Scope
from coimport.model.plans import Cell, Plan
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Build
from coimport.plan.cells import subject_paths
from coimport.plan.distributions import holds_module
from coimport.release.given_wheels import read_given_wheel
from coimport.release.runnable import is_scanned_only
from coimport.release.usage import usage_in_cell
from coimport.support.parallel import parallel_map


@dataclass(frozen=True)
class Variant:
    """A project, as one build makes it with one set of settings."""

    project: str
    build: Build
    isolation: Isolation
    config_settings: tuple[tuple[str, str], ...] = ()


def subjects_of(cell: Cell, project: Project) -> list[Variant]:
    return [Variant(path, cell.build, project.config.isolation) for path in subject_paths(cell, project)]


def controls_of(cell: Cell, project: Project) -> list[Control]:
    """List the project's controls. They are for the newest peers, and prove nothing where a wheel is only scanned."""
    if cell.variant_of or is_scanned_only(cell):
        return []
    platform, toolchain = cell.target.platform, cell.build.toolchain
    return [control for control in project.config.controls if control.applies_to(platform, toolchain)]


def variants_of(control: Control, cell: Cell) -> list[Variant]:
    """List the control's own, and then its partner's."""
    variants = [Variant(control.project, cell.build, control.isolation, tuple(control.config_settings.items()))]
    if control.partner:
        variants.append(Variant(control.partner, cell.build, Isolation(Scope.NONE)))
    return variants


class Wheels:
    def __init__(self, cells: Sequence[Cell], project: Project, builder: str, plan: Plan, folder: Path) -> None:
        """`folder` holds the plan's files, if it has any."""
        self._project, self._folder = project, folder
        self._files = {file.name: file for file in plan.files}
        self.given = [folder / file.name for file in plan.files if file.is_wheel and not file.fault]
        self._read: dict[str, SubjectWheel] = {}
        wanted: dict[Variant, Cell] = {}
        for cell in cells:
            variants = subjects_of(cell, project)
            for control in controls_of(cell, project):
                variants += variants_of(control, cell)
            for variant in variants:
                wanted.setdefault(variant, cell)

        def build(variant: Variant) -> BuiltWheel | IncompleteError:
            try:
                return build_subject(
                    project.root / variant.project,
                    variant.build,
                    builder=builder,
                    isolation=variant.isolation,
                    config_settings=dict(variant.config_settings),
                    usage=usage_in_cell(project, wanted[variant]),
                )
            except IncompleteError as error:
                return error

        self._built = dict(zip(wanted, parallel_map(build, wanted), strict=True))

    def subjects(self, cell: Cell) -> list[SubjectWheel]:
        """Return the cell's wheels, or raise what stopped one from being built or read."""
        subjects = []
        for name in cell.wheels:
            if name not in self._read:
                isolation = self._project.config.isolation
                self._read[name] = read_given_wheel(self._folder / name, self._files[name], isolation)
            subjects.append(self._read[name])
        for variant in subjects_of(cell, self._project):
            subjects.append(self[variant])
        return subjects

    def only_in_other_cells(self, cell: Cell, modules: Iterable[str]) -> list[str]:
        """List the `modules` that the release has only on other platforms."""
        wheels = [name for name, file in self._files.items() if file.is_wheel]

        def is_in(module: str, names: Iterable[str]) -> bool:
            return any(holds_module(self._folder / name, module) for name in names)

        return [module for module in modules if not is_in(module, cell.wheels) and is_in(module, wheels)]

    def logs(self) -> Iterator[tuple[Build, str, str]]:
        """List each build's output, with the name of the project's folder."""
        for variant, built in self._built.items():
            if isinstance(built, BuiltWheel | BuildError) and built.log:
                yield variant.build, (self._project.root / variant.project).resolve().name, built.log

    def __getitem__(self, variant: Variant) -> BuiltWheel:
        """Return the wheel, or raise what stopped its build."""
        built = self._built[variant]
        if isinstance(built, IncompleteError):
            raise built
        return built
