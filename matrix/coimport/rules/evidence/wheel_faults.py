"""What the rules on one wheel's bytes share."""

import re
from collections.abc import Iterable

from coimport.model.binaries import Binary
from coimport.model.findings import Culprit, Finding, Severity
from coimport.rules.evidence.rule import Rule
from coimport.scan.wheel_file import WheelFile


def wheel_fault(
    rule: Rule, wheel: WheelFile, message: str, binaries: Iterable[Binary] = (), *, is_certain: bool = True
) -> Finding:
    """Make a finding that blames `binaries`, or else the wheel itself."""
    distribution = wheel.inventory.distributions[0]
    culprits = tuple(binary.culprit for binary in binaries)
    files = tuple(dict.fromkeys(culprit.file for culprit in culprits))
    return Finding(
        rule.name,
        Severity.ERROR if is_certain else Severity.WARNING,
        message,
        culprits or (Culprit(distribution.name, wheel.name, distribution.version),),
        mechanism=rule.mechanism,
        maintainers=rule.maintainers,
        files=files if len(files) > 1 else (),
    )


def module_family(module: str) -> str:
    """Drop the parts of a module's name that differ from build to build: a Python's number, or a hash."""
    return re.sub(r"[0-9a-f]{16,}|(?<!\d)3_?\d{1,2}t?(?!\d)", "", module)
