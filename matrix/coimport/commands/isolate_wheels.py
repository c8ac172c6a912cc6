"""`coimport isolate WHEEL`: copies of built wheels, with pybind11 ids of their own."""

import filecmp
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from coimport.config.load import load_project
from coimport.errors import UsageError
from coimport.isolation.given_wheels import read_whole
from coimport.isolation.prebuilt import IsolatedWheel, isolate_wheel
from coimport.isolation.retagging import has_note
from coimport.isolation.usage import Usage
from coimport.model.findings import Finding, ranked
from coimport.model.results import BinaryRecord, Result, WheelRecord, binary_records
from coimport.model.targets import RELEASE_TOOLCHAIN, Build, Depth, Target
from coimport.release.usage import usage_without_plan
from coimport.support.files import copy_file, file_sha256


def isolate_wheels(wheels: Sequence[Path], out: Path) -> Result:
    """Write an isolated copy of each wheel, or of none. The working folder's config applies, if it has one."""
    _check_arguments(wheels, out)
    project = load_project(Path(), required=False)
    given = {wheel.absolute(): read_whole(wheel.absolute()) for wheel in wheels}

    def usage_on(target: Target) -> Usage:
        return usage_without_plan(project, Build(target, RELEASE_TOOLCHAIN[target.platform]))

    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        done = {}
        for index, wheel in enumerate(given):
            done[wheel] = isolate_wheel(wheel, given, project.config.isolation, usage_on, Path(scratch, str(index)))
        result = _result(done)
        if result.verdict.exit_code:
            return replace(result, binaries=(), wheels=(), notes=("No wheel was written.",))
        for isolated in done.values():
            _require_replaceable(out / isolated.wheel.name, isolated.wheel)
        for isolated in done.values():
            copy_file(isolated.wheel, out / isolated.wheel.name)
        return result


def _result(done: Mapping[Path, IsolatedWheel]) -> Result:
    findings: list[Finding] = []
    binaries: list[BinaryRecord] = []
    notes: list[str] = []
    wheels, depths = [], []
    for original, isolated in done.items():
        findings += isolated.findings
        binaries += binary_records(isolated.inventory)
        notes += isolated.notes
        wheels.append(WheelRecord(isolated.inventory.distributions[0].name, original.name, file_sha256(isolated.wheel)))
        if isolated.wheel == original:
            notes.append(f"{original.name} was copied unchanged: it has no default id to change.")
        else:
            depths.append(isolated.depth)
    return Result(
        "isolate",
        findings=ranked(findings),
        depth=min(depths, key=list(Depth).index, default=Depth.SCANNED),
        modules=tuple(dict.fromkeys(binary.module for binary in binaries if binary.module)),
        binaries=tuple(binaries),
        wheels=tuple(wheels),
        notes=tuple(dict.fromkeys(notes)),
    )


def _check_arguments(wheels: Sequence[Path], out: Path) -> None:
    for wheel in wheels:
        if not wheel.is_file():
            raise UsageError(f"there is no wheel at {wheel}", "Check the path.")
        try:
            parse_wheel_filename(wheel.name)
        except InvalidWheelFilename as error:
            raise UsageError(f"{wheel} is not named like a wheel", "Name wheels, or else one project.") from error
        if wheel.parent.resolve() == out.resolve():
            raise UsageError(f"the new wheel would overwrite {wheel}", "Choose another folder with --out.")
    if len({wheel.name for wheel in wheels}) < len(wheels):
        raise UsageError("two of the wheels have the same file name", "Name each wheel once.")


def _require_replaceable(file: Path, new: Path) -> None:
    if not file.exists() or filecmp.cmp(file, new, shallow=False):
        return
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if has_note(archive.namelist()):
                return
    raise UsageError(f"{file} exists, and coimport did not write it", "Move it, or choose another folder with --out.")
