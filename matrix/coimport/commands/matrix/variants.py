"""Every wheel that a run needs, built side by side and once each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from coimport.errors import IncompleteError
from coimport.isolation.subjects import BuiltWheel, build_subject
from coimport.model.config import Control, Isolation, Project, Scope
from coimport.model.plans import Cell
from coimport.model.targets import Build
from coimport.plan.pins import installable
from coimport.support.parallel import parallel_map


@dataclass(frozen=True)
class Variant:
    """A project, as one build makes it with one set of settings."""

    project: str
    build: Build
    isolation: Isolation
    config_settings: tuple[tuple[str, str], ...] = ()


def subjects_of(cell: Cell, project: Project) -> list[Variant]:
    return [Variant(path, cell.build, project.config.isolation) for path in project.config.subjects]


def controls_of(cell: Cell, project: Project) -> list[Control]:
    return [each for each in project.config.controls if each.applies_to(cell.target.platform, cell.build.toolchain)]


def variants_of(control: Control, cell: Cell) -> list[Variant]:
    """The control's own, and then its partner's."""
    own = Variant(control.project, cell.build, control.isolation, tuple(control.config_settings.items()))
    return (
        [own, replace(own, project=control.partner, isolation=Isolation(Scope.NONE), config_settings=())]
        if control.partner
        else [own]
    )


class Wheels:
    def __init__(self, cells: Sequence[Cell], project: Project, builder: str) -> None:
        wanted: dict[Variant, Cell] = {}
        for cell in cells:
            controls = (variant for control in controls_of(cell, project) for variant in variants_of(control, cell))
            for variant in (*subjects_of(cell, project), *controls):
                wanted.setdefault(variant, cell)

        def build(variant: Variant) -> BuiltWheel | IncompleteError:
            try:
                return build_subject(
                    project.root / variant.project,
                    variant.build,
                    builder=builder,
                    isolation=variant.isolation,
                    config_settings=dict(variant.config_settings),
                    timeout=project.config.timeout,
                    beside=installable(wanted[variant].peers, project.root),
                )
            except IncompleteError as error:
                return error

        self._built = dict(zip(wanted, parallel_map(build, wanted), strict=True))

    def __getitem__(self, variant: Variant) -> BuiltWheel:
        """Raises what stopped its build."""
        built = self._built[variant]
        if isinstance(built, IncompleteError):
            raise built
        return built
