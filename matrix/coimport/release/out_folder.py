"""What `coimport run` leaves in its folder. It never changes a file that it did not write."""

import contextlib
import filecmp
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from coimport.errors import UnreadableError, UsageError
from coimport.gate.contents import wheel_folder
from coimport.gate.folder import ARTIFACTS, TEST_WHEELS, WHEELS
from coimport.model.findings import Verdict
from coimport.model.plans import Cell, Plan
from coimport.model.results import Evidence, Result, Source
from coimport.model.targets import Build
from coimport.plan.files import plan_digest, read_saved
from coimport.plan.outputs import WRITTEN_LIST, is_result
from coimport.support.files import copy_file, file_sha256, read_text, write_json, write_text

LOGS = "build-logs"
_FOUND = "found there: "  # in the list of written files, marks the user's own copy of one
_OUR_JSON = re.compile(rb'\{\s*"schema": \d+,\s*"(cell|config_digest)"')


class OutFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        listing = path / WRITTEN_LIST
        self._written = set(read_text(listing).splitlines()) if listing.is_file() else set()

    def require_usable(self, wheels: Path | None) -> None:
        """Refuse a folder that cannot take the results, before any work is done."""
        if wheels:
            self._require_apart(wheels)
        for name in ("plan.json", "report.html"):
            self._require_ours(name)

    def begin(self, plan: Plan, source: Source, cells: Collection[Cell], artifacts: Sequence[Path] = ()) -> None:
        """Keep other cells' results from this plan and source, and remove what this run makes stale."""
        self._make()
        for cell in cells:
            self._require_ours(f"evidence/{cell.id}.json")
        kept, stale = self._sort_saved(plan, source, {cell.id for cell in cells})
        needed = self._files_behind(kept, plan)
        for file in artifacts:
            self._require_ours(f"{ARTIFACTS}/{file.name}", file)
            needed.add(f"{ARTIFACTS}/{file.name}")

        (self.path / "report.html").unlink(missing_ok=True)
        self._remove({name for name in self._written - needed if not name.startswith(_FOUND)})
        for file in stale:
            file.unlink()
        write_json(self.path / "plan.json", plan)
        for folder in ("evidence", WHEELS):
            (self.path / folder).mkdir(exist_ok=True)
        for file in artifacts:
            self._copy(file, f"{ARTIFACTS}/{file.name}")

    def save(self, evidence: Evidence) -> None:
        write_json(self.path / "evidence" / f"{evidence.cell}.json", evidence)

    def save_logs(self, logs: Iterable[tuple[Build, str, str]]) -> None:
        """A project that controls build again has all its logs in one file."""
        texts: dict[str, list[str]] = {}
        for build, project, log in logs:
            texts.setdefault(f"{LOGS}/{build.id}/{project}.log", []).append(log)
        for name, parts in texts.items():
            self._claim(name)
            write_text(self.path / name, "\n".join(parts))

    def release(self, plan: Plan, cell: Cell, wheels: Mapping[str, Path]) -> None:
        """Copy the `wheels` that passed, but for one that a cell of its own holds back, in this run or another."""
        planned = {other.id: other for other in plan.cells}
        held: set[str] = set()
        for _, evidence in self._saved():
            if not evidence or evidence.verdict is Verdict.PASS or evidence.cell not in planned:
                continue
            failed = planned[evidence.cell]
            if failed.wheels:
                held.update(failed.wheels)
            elif failed.build == cell.build:
                held.update(wheels, [wheel.file for wheel in evidence.wheels])
        self._remove({f"{wheel_folder(cell)}/{name}" for name in held} & self._written)
        for name in wheels.keys() - held:
            self._copy(wheels[name], f"{wheel_folder(cell)}/{name}")

    def finish(self, result: Result) -> None:
        from coimport.report.html import render_html

        write_text(self.path / "report.html", render_html(result))

    def _make(self) -> None:
        """A new folder keeps itself out of git."""
        self.path.mkdir(parents=True, exist_ok=True)
        is_empty = not any(self.path.iterdir())
        is_the_default = self.path.name == "coimport-out" and _is_ours(self.path / "plan.json")
        is_here = self.path.resolve() == Path.cwd().resolve()
        if (is_empty or is_the_default) and not is_here and not (self.path / ".gitignore").exists():
            write_text(self.path / ".gitignore", "# Made by coimport.\n*\n")

    def _require_apart(self, wheels: Path) -> None:
        hint = "Choose another --out folder."
        if wheels.resolve() == self.path.resolve():
            raise UsageError("--wheels and --out name the same folder", hint)
        for name in (WHEELS, ARTIFACTS):
            if wheels.resolve().is_relative_to((self.path / name).resolve()):
                raise UsageError(f"--wheels {wheels} is where the wheels that pass would go", hint)

    def _sort_saved(self, plan: Plan, source: Source, rerun: Collection[str]) -> tuple[list[Evidence], list[Path]]:
        """Part the saved evidence into what still holds, and the files of the rest."""
        current = (plan_digest(plan), source)
        kept, stale = [], []
        for file, evidence in self._saved():
            if evidence:  # an earlier release, or another machine, left no list
                self._written.update(self._files_of(evidence))
            if evidence and evidence.cell not in rerun and (evidence.plan_digest, evidence.source) == current:
                kept.append(evidence)
            else:
                stale.append(file)
        return kept, stale

    def _files_behind(self, kept: Sequence[Evidence], plan: Plan) -> set[str]:
        planned = {cell.id: cell for cell in plan.cells}
        names: set[str] = set()
        for evidence in kept:
            names.update(f"{ARTIFACTS}/{name}" for name in evidence.artifacts)
            if cell := planned.get(evidence.cell):
                names.update(name for name in self._written if name.startswith(f"{LOGS}/{cell.build.id}/"))
                names.update(f"{wheel_folder(cell)}/{wheel.file}" for wheel in evidence.wheels)
        return names

    def _copy(self, file: Path, name: str) -> None:
        if name in self._written or not self._holds(name, file):
            self._claim(name)
            copy_file(file, self.path / name)
        else:
            self._written.add(_FOUND + name)
            self._save_list()

    def _claim(self, name: str) -> None:
        self._require_ours(name)
        self._written.add(name)
        self._save_list()

    def _remove(self, names: Collection[str]) -> None:
        """Remove files that a listing finds, so that a name in a damaged file can never lead outside the folder."""
        for pattern in (f"{WHEELS}/*", f"{TEST_WHEELS}/*/*", f"{ARTIFACTS}/*", f"{LOGS}/*/*"):
            for file in list(self.path.glob(pattern)):
                if file.relative_to(self.path).as_posix() in names:
                    file.unlink()
        self._written.difference_update(names)
        self._save_list()

    def _save_list(self) -> None:
        write_text(self.path / WRITTEN_LIST, "".join(f"{name}\n" for name in sorted(self._written)))

    def _require_ours(self, name: str, wanted: Path | None = None) -> None:
        file = self.path / name
        if file.exists() and not (name in self._written or _is_ours(file) or (wanted and self._holds(name, wanted))):
            raise UsageError(
                f"{file} exists, and coimport did not write it", "Move it, or choose another --out folder."
            )

    def _holds(self, name: str, file: Path) -> bool:
        return (self.path / name).is_file() and filecmp.cmp(self.path / name, file, shallow=False)

    def _saved(self) -> Iterator[tuple[Path, Evidence | None]]:
        """None for a file of ours that is damaged."""
        for file in sorted(self.path.glob("evidence/*.json")):
            evidence = None
            with contextlib.suppress(UnreadableError):
                evidence = read_saved(Evidence, file)
            if evidence or _is_damaged_json_of_ours(file):
                yield file, evidence

    def _files_of(self, evidence: Evidence) -> Iterator[str]:
        hashes = {wheel.file: wheel.sha256 for wheel in evidence.wheels if evidence.verdict is Verdict.PASS}
        hashes |= evidence.artifacts
        for pattern in (f"{WHEELS}/*", f"{TEST_WHEELS}/*/*", f"{ARTIFACTS}/*"):
            for file in self.path.glob(pattern):
                name = file.relative_to(self.path).as_posix()
                is_unlisted = file.name in hashes and self._written.isdisjoint([name, _FOUND + name])
                if is_unlisted and file.is_file() and file_sha256(file) == hashes[file.name]:
                    yield name


def _is_ours(file: Path) -> bool:
    return file.is_file() and (not file.stat().st_size or is_result(file) or _is_damaged_json_of_ours(file))


def _is_damaged_json_of_ours(file: Path) -> bool:
    with contextlib.suppress(OSError), file.open("rb") as opened:
        return _OUR_JSON.match(opened.read(100)) is not None
    return False
