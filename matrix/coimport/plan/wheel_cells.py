"""The cells that a folder's wheels make, by their tags."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from coimport.config.subjects import admits
from coimport.install.tags import wheel_fits
from coimport.model.plans import Cell, ReleaseFile
from coimport.model.targets import NEWEST_MINOR, OLDEST_MINOR, Build, Target
from coimport.plan.cells import cells_sharing, minor_of
from coimport.plan.identifiers import build_of, build_tagged
from coimport.plan.runners import has_runner


def wheel_cells(files: Sequence[ReleaseFile]) -> tuple[Cell, ...]:
    """Give each wheel a cell for every Python that it serves, with one wheel of each other distribution that fits."""
    wheels = sorted((file for file in files if file.is_wheel and file.distribution), key=_breadth)
    cells: list[Cell] = []
    for wheel in wheels:
        build, tag = build_tagged(_tags(wheel))
        placed = {cell.target for cell in cells if wheel.name in cell.wheels}
        if placed and (tag.platform == "any" or tag.interpreter == "py3"):  # it is tested with the wheels that use it
            continue
        pythons = _pythons_to_test(wheel, build.target)
        if tag.interpreter == "py3":
            build = replace(build, target=replace(build.target, python=pythons[0]))
        for cell in cells_sharing(_with_unused_id(build, cells), pythons):
            if cell.target not in placed:
                cells.append(replace(cell, discovered=True, wheels=_company(wheel, wheels, cell.target)))
    return tuple(sorted(cells, key=_platform_and_python))


def _tags(wheel: ReleaseFile) -> frozenset[Tag]:
    return parse_wheel_filename(wheel.name)[3]


def _breadth(wheel: ReleaseFile) -> tuple[bool, bool]:
    _, tag = build_tagged(_tags(wheel))
    return tag.platform == "any", tag.abi in ("abi3", "none")


def _platform_and_python(cell: Cell) -> tuple[str, int]:
    return cell.build.wheel_id.partition("-")[2], minor_of(cell.build.target.python)


def _pythons_to_test(wheel: ReleaseFile, target: Target) -> list[str]:
    """List the Pythons that the wheel's tags and its Requires-Python admit. One is enough where none can be run."""
    try:
        requires_python = SpecifierSet(wheel.requires_python)
    except InvalidSpecifier:  # installers pass over it
        requires_python = SpecifierSet()
    admitted, runnable = [], []
    for candidate in _candidates(wheel, target):
        if wheel_fits(wheel.name, candidate) and admits(requires_python, candidate.python):
            admitted.append(candidate.python + candidate.abi_flags)
            if has_runner(candidate):
                runnable.append(admitted[-1])
    return runnable or admitted[:1] or [target.python + target.abi_flags]


def _candidates(wheel: ReleaseFile, target: Target) -> list[Target]:
    """List the released CPythons on the target's platform, and any other that a tag names."""
    if target.implementation:
        return []
    candidates = {replace(target, python=f"3.{minor}", abi_flags="") for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1)}
    for tag in _tags(wheel):
        named = build_of(tag).target
        if named.is_supported:
            candidates.add(replace(target, python=named.python, abi_flags=named.abi_flags))
    return sorted(candidates, key=lambda candidate: (minor_of(candidate.python), candidate.abi_flags))


def _with_unused_id(build: Build, cells: Sequence[Cell]) -> Build:
    """Number a build whose id is taken, as when one wheel is for manylinux2014 and one for manylinux_2_28."""
    taken = {cell.build.id for cell in cells}
    numbered, number = build, 1
    while numbered.id in taken:
        number += 1
        numbered = replace(build, identifier=f"{build.wheel_id}_{number}")
    return numbered


def _company(wheel: ReleaseFile, wheels: Sequence[ReleaseFile], target: Target) -> tuple[str, ...]:
    chosen = {wheel.distribution: wheel.name}
    for other in wheels:
        if other.distribution not in chosen and wheel_fits(other.name, target):
            chosen[other.distribution] = other.name
    return tuple(sorted(chosen.values()))
