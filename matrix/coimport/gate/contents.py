"""Whether the files in the folder are exactly those that the evidence names."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

from coimport.gate.folder import ARTIFACTS, TEST_WHEELS, WHEELS
from coimport.gate.objections import Objection, inconsistent, wrong
from coimport.install.tags import wheel_fits
from coimport.model.findings import Gap
from coimport.model.plans import Cell, Plan, ReleaseFile
from coimport.model.results import Evidence
from coimport.plan.distributions import name_and_version


def wheel_folder(cell: Cell) -> str:
    return WHEELS if cell.build.is_release else f"{TEST_WHEELS}/{cell.build.id}"


def named_files(evidence: Evidence, cell: Cell) -> dict[str, str]:
    wheels = {f"{wheel_folder(cell)}/{wheel.file}": wheel.sha256 for wheel in evidence.wheels}
    return wheels | {f"{ARTIFACTS}/{name}": sha256 for name, sha256 in evidence.artifacts.items()}


def file_objections(evidence: Evidence, cell: Cell, files: Mapping[str, str], subjects: int) -> Iterator[Objection]:
    """Hold the `files` in the folder to a cell that passed. `subjects` counts the projects that it builds."""
    count = len({wheel.file for wheel in evidence.wheels})
    expected = len(cell.wheels) or subjects
    if count < expected:
        yield Gap(f"the evidence covers {count} of the project's {expected} wheels", "Run the cell again.")
    for wheel in evidence.wheels:
        if not _fits(wheel.file, cell):
            yield inconsistent(f"The evidence names {wheel.file}, which is not a wheel for {cell.target}.")
    named = named_files(evidence, cell)
    for path, tested in named.items():
        if path not in files:
            yield Gap(f"{path} is missing", "Copy it from the run that tested it, or run the cell again.")
        elif not tested or files[path] != tested:
            message = f"{path} has changed since it was tested: its SHA-256 is {files[path][:12]}, not {tested[:12]}."
            yield wrong("changed-wheel", message, "run the cell again, and leave the file as it comes out", path)
    for path in sorted(files.keys() - named.keys()):
        if path.startswith(f"{ARTIFACTS}/") and evidence.artifacts:
            yield _untested(path)


def planned_file_objections(evidence: Evidence, cell: Cell, plan: Plan) -> Iterator[Objection]:
    """Files that were built elsewhere must be the very ones that the plan locked."""
    planned = {file.name: file.sha256 for file in plan.files if file.name in cell.wheels or file.is_sdist}
    tested = {wheel.file: wheel.sha256 for wheel in evidence.wheels} | dict(evidence.artifacts)
    for name, sha256 in planned.items():
        if tested.get(name) != sha256:
            message = f"The evidence is not for the {name} that plan.json lists."
            yield wrong("changed-wheel", message, "give every run the folder of wheels that was planned", name)


def sdist_objections(evidence: Evidence) -> Iterator[Objection]:
    """An sdist that `--artifact` gave must be of the same version as the wheels that were built beside it."""
    for name, wheel in itertools.product(evidence.artifacts, evidence.wheels):
        with contextlib.suppress(ValueError):  # an artifact can be any file
            project, version = name_and_version(name)
            built_project, built_version = name_and_version(wheel.file)
            if ReleaseFile(name).is_sdist and project == built_project and version != built_version:
                message = f"The sdist {name} is version {version}, but {wheel.file} is version {built_version}."
                yield wrong("foreign-evidence", message, "build both from the same clean checkout, with its tags", name)


def unreadable_files(plan: Plan, results: Collection[str]) -> Iterator[Gap]:
    """Tell of the plan's damaged files. The cells whose ids are in `results` tell of their own."""
    told: set[str] = set()
    for cell in plan.cells:
        if cell.id in results:
            told.update(cell.wheels)
    for file in plan.files:
        if file.fault and file.name not in told:
            yield Gap(f"cannot read {file.name}: {file.fault}", "Build or download it again, or remove it.")


def stray_objections(
    files: Collection[str], stored: Sequence[tuple[Evidence, Cell]], lacking: Sequence[Cell]
) -> Iterator[Objection]:
    """Object to each file that no evidence names. One that may be of a cell `lacking` evidence is only a gap."""
    strays = set(files)
    for evidence, cell in stored:
        strays -= named_files(evidence, cell).keys()
    for path in sorted(strays):
        folder, _, name = path.rpartition("/")
        is_of_a_lacking_cell = any(folder == wheel_folder(cell) and _fits(name, cell) for cell in lacking)
        if is_of_a_lacking_cell or (folder == ARTIFACTS and not stored):
            yield Gap(f"{path} has no evidence", "Add its cell's evidence, or run that cell again.")
        else:
            yield _untested(path)
    without_artifacts = [cell for evidence, cell in stored if not evidence.artifacts]
    if len(without_artifacts) < len(stored):
        for cell in without_artifacts:
            yield Gap("the cell ran without the release's artifacts", "Give every run `--artifact`.", cell=cell.id)


def _untested(path: str) -> Objection:
    message = f"{path} is untested: no cell of the plan has results for it."
    return wrong("untested-wheel", message, "remove it, or run into an empty folder", path)


def _fits(name: str, cell: Cell) -> bool:
    try:
        return name in cell.wheels if cell.wheels else wheel_fits(name, cell.target)
    except ValueError:
        return False
