"""`coimport check -r NEW --since OLD`: which change between two lock or requirements files broke it."""

from dataclasses import replace
from pathlib import Path

from coimport.checks.options import CheckOptions
from coimport.commands.check import claim_fix_folder, run_check, with_fixes_if_asked
from coimport.model.results import Result
from coimport.plan.selection import Selection
from coimport.support import progress
from coimport.versions.blame import blame_changes
from coimport.versions.changes import compare_with
from coimport.versions.trying import Trier


def since(selection: Selection, options: CheckOptions, old: Path) -> Result:
    claim_fix_folder(options)
    trier = Trier(run_check, selection, options)
    comparison = compare_with(old, trier)
    checked = run_check(selection, options)
    progress.share(checked.result)
    at_fault, notes = blame_changes(checked, comparison, trier)
    result = replace(checked.result, changes=comparison.changes(at_fault), notes=(*checked.result.notes, *notes))
    return with_fixes_if_asked(replace(checked, result=result), selection, options)
