"""`--fix DIR`: writes each remedy that is seen to pass."""

from dataclasses import replace
from pathlib import Path

from coimport.fixes.bug_report import write_bug_report
from coimport.fixes.constraints import write_constraints
from coimport.fixes.folder import FixFolder
from coimport.fixes.module import write_module
from coimport.fixes.repair import Repair
from coimport.fixes.wheels import write_wheels
from coimport.model.results import Result
from coimport.support import progress
from coimport.support.words import some


def with_fixes(result: Result, repair: Repair | None, path: Path, otherwise: str = "no scenario failed") -> Result:
    """Try each kind of remedy, cheapest first, and share the result each time that it has grown."""
    if repair is None or not repair.trial.errors:
        return replace(result, notes=(*result.notes, f"Nothing was written to {path}: {otherwise}."))
    folder = FixFolder(path, _imported_files(repair))
    progress.share(result)
    for write in (write_module, write_wheels, write_bug_report, write_constraints):
        for remedy in write(repair, folder):
            result = replace(result, remedies=(*result.remedies, remedy))
            progress.share(result)
    written = {remedy.file for remedy in result.remedies if remedy.written}
    if earlier := [name for name in folder.remedies() if name not in written]:
        note = f"Kept in {path} from an earlier run, and not seen to cure this failure: {some(earlier)}."
        result = replace(result, notes=(*result.notes, note))
    return result


def _imported_files(repair: Repair) -> frozenset[str]:
    """A program that imports an earlier fix module still needs it, beside the new one."""
    names: set[str] = set()
    for error in repair.trial.errors:
        names.update(f"{module}.py" for module in error.failure.case.attempt.origins)
    return frozenset(names)
