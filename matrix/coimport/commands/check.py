"""`coimport check`: install, scan, probe, diagnose."""

from coimport.checks.checked import Checked, Examined
from coimport.checks.dependencies import examine_leniently
from coimport.checks.inputs import read_inputs
from coimport.checks.options import CheckOptions
from coimport.checks.project_here import with_project_here
from coimport.checks.request import prober_for, request_for
from coimport.checks.result import result_of, with_contracts, with_remarks
from coimport.model.results import Result
from coimport.plan.packages import install_packages
from coimport.plan.selection import Selection


def check(selection: Selection, options: CheckOptions) -> Result:
    claim_fix_folder(options)
    checked = run_check(selection, options)
    return with_fixes_if_asked(checked, selection, options)


def run_check(selection: Selection, options: CheckOptions) -> Checked:
    inputs = read_inputs(selection, options)
    packages = install_packages(selection, inputs.profiles)
    if packages.inventory.unreadable and packages.given_as_files:  # bad input, not a fault to explain
        return Checked(Result("check", incomplete=packages.inventory.unreadable))
    prober = prober_for(inputs, packages)
    request, unread = with_project_here(request_for(inputs, packages))
    conclusion, unimportable = examine_leniently(prober, request, packages.dependencies)
    result = result_of(inputs, packages, request, conclusion)
    if options.contracts:
        result = with_contracts(result, inputs, packages, request, prober)
    result = with_remarks(result, conclusion, unread, unimportable)
    return Checked(result, Examined(prober, request, conclusion, frozenset(unimportable)))


def claim_fix_folder(options: CheckOptions) -> None:
    if options.fix:
        from coimport.fixes.folder import claim

        claim(options.fix)


def with_fixes_if_asked(checked: Checked, selection: Selection, options: CheckOptions) -> Result:
    if not options.fix:
        return checked.result
    from coimport.fixes.after_check import repair_after
    from coimport.fixes.remedies import with_fixes
    from coimport.versions.trying import Trier

    return with_fixes(checked.result, repair_after(checked, Trier(run_check, selection, options)), options.fix)
