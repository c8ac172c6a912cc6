"""Native code in a wheel that says it runs on any platform."""

from collections.abc import Iterator

from coimport.model.findings import Finding
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import wheel_fault
from coimport.rules.evidence.wording import listed
from coimport.scan.wheel_file import WheelFile


def native_code(wheel: WheelFile) -> Iterator[Finding]:
    if not wheel.tags.is_any or not wheel.binaries:
        return
    blamed = wheel.modules or wheel.binaries
    systems = sorted({binary.platform.value for binary in blamed})
    message = f"{wheel.name} installs on any platform, and holds native code for {listed(systems)}: "
    message += f"{listed([binary.path for binary in blamed])}."
    # With a build for several systems, the package picks one as it runs, and may well say so where it has none.
    yield wheel_fault(RULE, wheel, message, blamed, is_certain=len(systems) == 1)


RULE = Rule(
    "native-code-in-pure-wheel",
    summary="A wheel tagged `any` holds native code",
    mechanism="The tag `any` sends one file to every system and CPU, and the binary loads only where it was built.",
    example="A compiled library is added to a project as package data, so the build calls the wheel pure.",
    today="Use it only on the platform that built it. If the binary is only that platform's helper, waive this rule.",
    maintainers="Tell the build back end that the wheel is not pure, and build one for each platform.",
    in_wheel=native_code,
)
