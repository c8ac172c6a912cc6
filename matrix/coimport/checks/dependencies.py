"""A lock file lists packages that the application never asked for, and that need not be importable on their own."""

from collections.abc import Collection
from dataclasses import replace

from coimport.engine.conclusion import Conclusion
from coimport.engine.diagnosis import Diagnosis
from coimport.engine.examination import examine
from coimport.engine.request import Request
from coimport.engine.runs import Runner
from coimport.model.attempts import Phase, Status
from coimport.rules.evidence.frames import distribution_of_module


def examine_leniently(
    runner: Runner, request: Request, dependencies: Collection[str]
) -> tuple[Conclusion, dict[str, str]]:
    """Examine without the dependencies whose own import raises, and return those too, each with its error.

    One that a package which was asked for imports still fails, as part of that package.
    """
    conclusion = examine(runner, request)
    unimportable = {}
    for diagnosis in conclusion.diagnoses:
        if (name := _cannot_be_imported(diagnosis, request)) in dependencies:
            unimportable[name] = diagnosis.failure.case.attempt.detail
    kept = tuple(package for package in request.packages if package.distribution.name not in unimportable)
    if len(kept) == len(request.packages):
        return conclusion, {}
    conclusion = examine(runner, replace(request, packages=kept), earlier=conclusion)
    reasons = {}
    for binary in request.inventory.binaries:
        if binary.module and binary.distribution in unimportable:
            reasons[binary.module] = unimportable[binary.distribution]
    return replace(conclusion, passed_over={**conclusion.passed_over, **reasons}), unimportable


def _cannot_be_imported(diagnosis: Diagnosis, request: Request) -> str:
    """Name the distribution whose import raises with no other's help, or return "" for any other failure."""
    case = diagnosis.failure.case
    raises = case.attempt.status is Status.EXCEPTION and case.attempt.phase is Phase.IMPORT
    owners = {distribution_of_module(module, request.inventory) for module in case.scenario.order}
    if raises and len(owners) == 1 and not diagnosis.failure.is_clash:
        return owners.pop()
    return ""
