"""`coimport isolate WHEEL`: copies of built wheels, with pybind11 ids of their own."""

import filecmp
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from coimport.commands.scan import binary_records
from coimport.config.load import load_project
from coimport.errors import UsageError
from coimport.isolation.prebuilt import has_note, isolate_wheel, read_whole
from coimport.model.findings import ranked
from coimport.model.results import Result, WheelRecord
from coimport.model.targets import Depth
from coimport.support.files import copy_file, file_sha256


def isolate_wheels(wheels: Sequence[Path], out: Path) -> Result:
    """The working folder's config applies, if it has one. No wheel is written unless all can be."""
    _check_arguments(wheels, out)
    config = load_project(Path(), required=False).config
    given = {wheel.absolute(): read_whole(wheel.absolute()) for wheel in wheels}
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        done = [
            isolate_wheel(wheel, given, config.isolation, config.timeout, Path(scratch, str(index)))
            for index, wheel in enumerate(given)
        ]
        changed = [each for each in done if each.wheel.is_relative_to(scratch)]
        binaries = tuple(record for each in done for record in binary_records(each.inventory))
        result = Result(
            "isolate",
            findings=ranked(finding for each in done for finding in each.findings),
            depth=min((each.depth for each in changed), key=list(Depth).index, default=Depth.SCANNED),
            modules=tuple(dict.fromkeys(each.module for each in binaries if each.module)),
            binaries=binaries,
        )
        if result.verdict.exit_code:
            return replace(result, binaries=(), notes=("No wheel was written.",))
        for each in done:
            _require_replaceable(out / each.wheel.name, each.wheel)
        for each in done:
            copy_file(each.wheel, out / each.wheel.name)
        records = (WheelRecord(e.inventory.distributions[0].name, e.wheel.name, file_sha256(e.wheel)) for e in done)
        notes = (
            f"{e.wheel.name} was copied unchanged: it has no default id to change." for e in done if e not in changed
        )
        return replace(result, wheels=tuple(records), notes=tuple(notes))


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
