"""A binary for another CPU or system than the wheel's tag names."""

import re
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.findings import Finding
from coimport.model.targets import Platform
from coimport.rules.evidence.needs import must_load
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import wheel_fault
from coimport.rules.evidence.wording import listed
from coimport.scan import paths
from coimport.scan.wheel_file import WheelFile
from coimport.scan.wheel_tags import PlatformTag

_MODULE_SUFFIXES = {
    Platform.LINUX: re.compile(r"(\.abi3|-linux-\w+)\.so$"),
    Platform.MACOS: re.compile(r"(\.abi3|-darwin)\.so$"),
    Platform.WINDOWS: re.compile(r"\.pyd$"),
}
_KNOWN_CPUS = (
    "x86_64",
    "i686",
    "x86",
    "aarch64",
    "arm64",
    "armv7l",
    "ppc64",
    "ppc64le",
    "s390x",
    "riscv64",
    "loongarch64",
)


def foreign_binaries(wheel: WheelFile) -> Iterator[Finding]:
    told = set()
    for tag in wheel.tags.platforms:
        for cpu in tag.cpus:
            if cpu not in _KNOWN_CPUS or cpu in told:
                continue
            told.add(cpu)
            if foreign := _unable_to_load(wheel, tag, cpu):
                first = foreign[0]
                message = f"{first.path} in {wheel.name} is for {first.platform} on {listed(first.archs)}, "
                yield wheel_fault(RULE, wheel, f"{message}but the tag promises {tag.system} on {cpu}.", foreign)
    if wheel.tags.platforms and (strays := _modules_of_other_systems(wheel)):
        yield wheel_fault(RULE, wheel, f"{listed(strays)} in {wheel.name} was built for another system.")


def _modules_of_other_systems(wheel: WheelFile) -> list[str]:
    """Find files that Python would try to import here, and that the scan left out for their format."""
    suffix = _MODULE_SUFFIXES[wheel.tags.platforms[0].system]
    read = {binary.path for binary in wheel.inventory.binaries}
    strays = []
    for path in wheel.inventory.distributions[0].files:
        if path not in read and suffix.search(path):
            module = paths.import_name(path)
            if module and not wheel.is_excused(module):
                strays.append(path)
    return strays


def _unable_to_load(wheel: WheelFile, tag: PlatformTag, cpu: str) -> list[Binary]:
    """Leave out helpers for other CPUs, and files of which the wheel has a build for this CPU too."""
    fitting = {binary.path for binary in wheel.binaries if binary.platform is tag.system and cpu in binary.archs}
    if not fitting:
        return wheel.modules or wheel.binaries
    served = set()
    libraries: list[str] = []
    for binary in wheel.binaries:
        if binary.path in fitting:
            served.add(_stem(binary))
            libraries += binary.needed
    unserved = [binary for binary in wheel.binaries if _stem(binary) not in served]
    needed = " ".join(libraries)
    foreign = []
    for binary in unserved:
        if binary.module or (binary.name.lower() in needed.lower() and must_load(wheel, binary)):
            foreign.append(binary)
    return foreign


def _stem(binary: Binary) -> str:
    return binary.name.partition(".")[0].lower()


RULE = Rule(
    "wrong-cpu",
    summary="A binary is for another CPU or system than the wheel's tag names",
    mechanism="Installers go by the tag alone, and the loader then refuses the file. A universal2 wheel promises "
    "both x86_64 and arm64.",
    example="A cross build for aarch64 runs the build machine's own compiler.",
    today="Build the package from source, or use another release.",
    maintainers="Compile for the CPU that the tag names, into an empty build folder.",
    in_wheel=foreign_binaries,
)
