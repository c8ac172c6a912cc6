"""A manylinux tag that admits systems which lack the symbol versions that its binaries need."""

import re
from collections.abc import Iterator

from coimport.model.findings import Finding
from coimport.rules.evidence.needs import by_file_name, must_load
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import wheel_fault
from coimport.rules.evidence.wording import listed
from coimport.scan.policies import policy_of
from coimport.scan.wheel_file import WheelFile


def too_new_versions(wheel: WheelFile) -> Iterator[Finding]:
    if not wheel.tags.platforms:
        return
    oldest = wheel.tags.platforms[0]
    policy = policy_of(oldest)
    if not policy or policy.is_musl:
        return
    shipped = by_file_name([*wheel.inventory.binaries, *wheel.company.binaries])
    too_new: dict[str, list[str]] = {}
    for binary in wheel.binaries:
        for library, versions in binary.symbols.needed_versions.items():
            if oldest.cpus[0] in binary.archs and policy.allows_library(library) and library not in shipped:
                for version in versions.split("\n"):
                    if not policy.allows_version(version):
                        too_new.setdefault(binary.path, []).append(version)
    if not too_new:
        return
    users = [binary for binary in wheel.binaries if binary.path in too_new]
    essential = [binary for binary in users if must_load(wheel, binary)]
    blamed = essential or users
    needs = listed(sorted(set(too_new[blamed[0].path]), key=_numbers, reverse=True))
    message = f"{blamed[0].path} in {wheel.name} needs {needs}, which a {oldest.text} system may lack."
    yield wheel_fault(RULE, wheel, message, blamed, is_certain=bool(essential))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


RULE = Rule(
    "manylinux-tag-too-old",
    summary="A binary needs a newer glibc or libstdc++ than its manylinux tag promises",
    mechanism="pip installs the wheel on every system that its oldest tag admits. On the older ones the loader "
    "refuses the binary, and a test on a new system shows nothing.",
    example="A wheel built on Ubuntu 24.04 is renamed to manylinux2014, and needs GLIBC_2.34.",
    today="Use a newer system, or build the package from source.",
    maintainers="Build in the manylinux image of that tag, or let `auditwheel repair` choose the tag.",
    in_wheel=too_new_versions,
)
