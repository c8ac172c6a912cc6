"""A wheel that was built elsewhere, as a subject."""

from dataclasses import replace
from pathlib import Path

from coimport.errors import UnreadableError
from coimport.model.config import Isolation
from coimport.model.plans import ReleaseFile
from coimport.model.subjects import SubjectWheel
from coimport.plan.distributions import require_intact
from coimport.rules.default_id import default_ids
from coimport.scan.inventory import read_wheels
from coimport.scan.wheels import verify_wheel


def read_given_wheel(path: Path, planned: ReleaseFile, isolation: Isolation) -> SubjectWheel:
    if planned.fault:
        raise UnreadableError(f"cannot read {path.name}: {planned.fault}", "Build or download it again, or remove it.")
    verify_wheel(path)
    require_intact(path)
    inventory = read_wheels([path])
    for gap in inventory.unreadable:
        raise UnreadableError(gap.message, gap.hint)
    modules = tuple(sorted({binary.module for binary in inventory.binaries if binary.module}))
    subject = SubjectWheel(path, planned.distribution, inventory, modules, (), "")
    return replace(subject, wheel=path.absolute(), findings=tuple(default_ids(subject, isolation)))
