"""What the project and PyPI ask of the files to be released."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from coimport.gate.folder import ARTIFACTS, WHEELS, Folder
from coimport.gate.objections import Objection
from coimport.gate.waivers import apply_waivers
from coimport.model.config import Policy, Waiver
from coimport.model.findings import Gap, Severity
from coimport.model.results import Evidence
from coimport.model.targets import Depth

_HOW = {Depth.SCANNED: "was built and scanned only", Depth.WINE: "ran only under Wine"}


def policy_objections(evidence: Evidence, policy: Policy) -> Iterator[Objection]:
    """For a cell whose wheels go to wheels/."""
    if evidence.depth in _HOW and list(Depth).index(evidence.depth) < list(Depth).index(policy.depth):
        yield Gap(
            f"the wheel {_HOW[evidence.depth]}, and the policy asks for depth {policy.depth}",
            f'Run the cell on its own platform, or set depth = "{evidence.depth}" in [tool.coimport.policy].',
        )
    for wheel in evidence.wheels:
        if policy.require_exercises and not wheel.exercised:
            message = f"{wheel.distribution} was tested by imports only, and the policy requires exercises"
            yield Gap(message, "Add one to [tool.coimport.exercises].")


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
