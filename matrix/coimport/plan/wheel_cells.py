"""The cells that a folder's wheels make, by their tags."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from coimport.config.subjects import Subject
from coimport.errors import UsageError
from coimport.install.tags import wheel_fits
from coimport.model.plans import Cell, ReleaseFile
from coimport.model.targets import OLDEST_MINOR, Build, Target
from coimport.plan.cells import cells_sharing, default_pythons, minor_of
from coimport.plan.identifiers import build_tagged
from coimport.plan.runners import has_runner


def wheel_cells(files: Sequence[ReleaseFile]) -> tuple[Cell, ...]:
    """Each wheel is in at least one cell, together with one wheel of each other distribution that fits there."""
    tagged = {
        file: build_tagged(parse_wheel_filename(file.name)[3]) for file in files if file.is_wheel and file.distribution
    }
    wheels = sorted(tagged, key=lambda file: _breadth(tagged[file][1]))
    cells: list[Cell] = []
    for wheel in wheels:
        build, tag = tagged[wheel]
        placed = {cell.target for cell in cells if wheel.name in cell.wheels}
        if placed and (tag.platform == "any" or tag.interpreter == "py3"):  # it is tested with the wheels that use it
            continue
        pythons = _pythons(wheel, build.target, tag)
        if tag.interpreter == "py3":
            build = replace(build, target=replace(build.target, python=pythons[0]))
        for cell in cells_sharing(_unused(build, cells), pythons):
            if cell.target not in placed:
                cells.append(replace(cell, discovered=True, wheels=_company(wheel, wheels, cell.target)))
    return tuple(
        sorted(cells, key=lambda cell: (cell.build.wheel_id.partition("-")[2], minor_of(cell.build.target.python)))
    )


def _breadth(tag: Tag) -> tuple[bool, bool]:
    return tag.platform == "any", tag.abi in ("abi3", "none")


def _pythons(wheel: ReleaseFile, target: Target, tag: Tag) -> list[str]:
    """A wheel for many Pythons runs on the default ones, and an abi3 wheel also on the oldest that it claims."""
    own = [target.python + target.abi_flags]
    if tag.abi != "abi3" and not tag.interpreter.startswith("py3"):
        return own
    subject = Subject(wheel.distribution, SpecifierSet(), (), None)
    with contextlib.suppress(InvalidSpecifier):
        subject = replace(subject, requires_python=SpecifierSet(wheel.requires_python))
    claimed = [f"3.{minor}" for minor in range(max(minor_of(target.python), OLDEST_MINOR), 30)]
    if not (claimed := list(filter(subject.admits, claimed))):
        return own
    pythons = claimed[:1] if tag.interpreter != "py3" else []
    with contextlib.suppress(UsageError):
        pythons += [python for python in default_pythons([subject]) if python in claimed and python not in pythons]
    return [python for python in pythons if has_runner(replace(target, python=python))] or claimed[:1]


def _unused(build: Build, cells: Sequence[Cell]) -> Build:
    """Two wheels can share an identifier, as do one for manylinux2014 and one for manylinux_2_28."""
    taken = {cell.build.id for cell in cells}
    numbered = (replace(build, identifier=f"{build.wheel_id}_{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([build], numbered) if each.id not in taken)


def _company(wheel: ReleaseFile, wheels: Sequence[ReleaseFile], target: Target) -> tuple[str, ...]:
    chosen = {wheel.distribution: wheel.name}
    for other in wheels:
        if other.distribution not in chosen and wheel_fits(other.name, target):
            chosen[other.distribution] = other.name
    return tuple(sorted(chosen.values()))
