"""What the project and PyPI ask of the files to be released."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from coimport.gate.folder import ARTIFACTS, WHEELS, Folder
from coimport.gate.ledger import was_imported
from coimport.gate.objections import Objection, wrong
from coimport.gate.waivers import apply_waivers
from coimport.model.config import Isolation, Policy, Scope, Waiver
from coimport.model.findings import Gap, Severity
from coimport.model.plans import Cell
from coimport.model.results import Evidence
from coimport.model.targets import Depth
from coimport.plan.runners import has_runner

_HOW = {Depth.SCANNED: "was only scanned", Depth.WINE: "ran only under Wine"}


def isolation_objections(evidence: Evidence, isolation: Isolation) -> Iterator[Objection]:
    if evidence.no_isolate and isolation.scope is not Scope.NONE:
        message = "The wheel was built with --no-isolate, and the config asks for isolation."
        yield wrong("not-isolated", message, 'run again without --no-isolate, or set isolation.scope = "none"')


def policy_objections(evidence: Evidence, cell: Cell, policy: Policy, *, sets_depth: bool) -> Iterator[Objection]:
    """For a cell whose wheels go to wheels/. A scan is enough where no runner could do more, unless `sets_depth`."""
    cannot_run = cell.discovered and not has_runner(cell.target)
    least = Depth.SCANNED if cannot_run and not sets_depth else policy.depth
    if list(Depth).index(evidence.depth) < list(Depth).index(least):
        if cannot_run:
            hint = "No runner can run this wheel. Leave it out of the release, or remove `depth` from the policy."
        elif evidence.depth in _HOW:
            hint = f'Run the cell on its own platform, or set depth = "{evidence.depth}" in [tool.coimport.policy].'
        else:
            hint = "Run the cell again."
        yield Gap(f"the wheel {_HOW.get(evidence.depth, 'was not tested')}, and the policy needs depth {least}", hint)
    if cannot_run and evidence.depth is Depth.SCANNED:
        return
    for wheel in evidence.wheels:
        has_no_module = evidence.depth is not Depth.SCANNED and not was_imported(wheel, evidence)
        if policy.require_exercises and not wheel.exercised and not has_no_module:
            message = f"{wheel.distribution} was tested by imports only, and the policy requires exercises"
            yield Gap(message, "Add an exercise to [tool.coimport.exercises].")


def publishing_objections(folder: Folder, publishable: bool, waivers: Sequence[Waiver]) -> Iterator[Objection]:
    """Where every wheel is private and there are artifacts, the wheels are test subjects, not the release."""
    wheels = [path for path in folder.files if path.startswith(f"{WHEELS}/")]
    artifacts = [path for path in folder.files if path.startswith(f"{ARTIFACTS}/")]
    release = artifacts if artifacts and folder.private.issuperset(wheels) else wheels + artifacts
    if publishable and not release:
        yield Gap("there is nothing to publish", "Only wheels from each platform's release toolchain go to wheels/.")
    refusals = {path: folder.refusals[path] for path in release if path in folder.refusals}
    if publishable:
        yield from (replace(refusal, severity=Severity.ERROR) for refusal in refusals.values())
    else:
        yield from apply_waivers((found for path, found in refusals.items() if path not in folder.private), waivers)
