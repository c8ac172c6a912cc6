"""What `coimport run` leaves in its folder."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from coimport.errors import UnreadableError
from coimport.gate.contents import wheel_folder
from coimport.gate.folder import ARTIFACTS, TEST_WHEELS, WHEELS
from coimport.model.findings import Verdict
from coimport.model.plans import Cell, Plan
from coimport.model.results import Evidence, Result, Source
from coimport.plan.files import plan_digest, read_saved
from coimport.support.files import copy_file, write_json, write_text


class OutFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def begin(self, plan: Plan, source: Source, cells: Collection[Cell]) -> None:
        """Keeps other cells' results from this plan and source, and removes what this run makes stale."""
        rerun, current = {cell.id for cell in cells}, (plan_digest(plan), source)
        folders = {cell.id: wheel_folder(cell) for cell in plan.cells}
        (self.path / "report.html").unlink(missing_ok=True)
        for file, evidence in list(self._saved()):
            if evidence and evidence.cell not in rerun and (evidence.plan_digest, evidence.source) == current:
                continue
            for name in self._files_of(evidence, folders.get(file.stem)):
                name.unlink(missing_ok=True)
            file.unlink()
        write_json(self.path / "plan.json", plan)
        for folder in ("evidence", "wheels"):
            (self.path / folder).mkdir(exist_ok=True)

    def save(self, evidence: Evidence) -> None:
        write_json(self.path / "evidence" / f"{evidence.cell}.json", evidence)

    def release(self, cells: Sequence[Cell], wheels: Sequence[Path]) -> None:
        """`cells` are all those of one build. One of them that did not pass, in any run, holds its wheels back."""
        ids = {cell.id for cell in cells}
        verdicts = {evidence.verdict for _, evidence in self._saved() if evidence and evidence.cell in ids}
        for wheel in wheels if verdicts == {Verdict.PASS} else ():
            copy_file(wheel, self.path / wheel_folder(cells[0]) / wheel.name)

    def add_artifacts(self, files: Sequence[Path]) -> None:
        for file in files:
            copy_file(file, self.path / ARTIFACTS / file.name)

    def finish(self, result: Result) -> None:
        from coimport.report.html import render_html

        write_text(self.path / "report.html", render_html(result))

    def _saved(self) -> Iterator[tuple[Path, Evidence | None]]:
        for file in sorted(self.path.glob("evidence/cp3*.json")):
            evidence = None
            with contextlib.suppress(UnreadableError):
                evidence = read_saved(Evidence, file)
            yield file, evidence

    def _files_of(self, evidence: Evidence | None, folder: str | None) -> list[Path]:
        """Found by listing, so that a name in a damaged file can never lead outside the folder.

        Another toolchain's wheel has the same name. Without `folder` the cell is of an older plan, and all is stale.
        """
        names = {wheel.file for wheel in evidence.wheels} if evidence else set()
        patterns = [folder] if folder else [WHEELS, f"{TEST_WHEELS}/*"]
        return [file for each in patterns for file in self.path.glob(f"{each}/*.whl") if file.name in names]
