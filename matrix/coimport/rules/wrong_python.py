"""A module that some Python which installs the wheel cannot import."""

import re
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.findings import Finding
from coimport.model.targets import OLDEST_MINOR
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import module_family, wheel_fault
from coimport.scan import paths
from coimport.scan.process import grouped
from coimport.scan.wheel_file import WheelFile
from coimport.scan.wheel_tags import WheelTags

_OTHER_IMPLEMENTATION = re.compile(r"\.(pypy|graalpy)")
_PYTHON_DLL = re.compile(r"python3(\d+)(t?)\.dll")
# How a module's suffix names a CPU, where the tag spells it otherwise.
_SUFFIX_CPUS = {"i686": "i386", "ppc64le": "powerpc64le", "ppc64": "powerpc64", "armv7l": "arm"}
_LINUX_SUFFIX = re.compile(r"\.cpython-\w+-(\w+)-linux-\w+\.so$")


def unserved_pythons(wheel: WheelFile) -> Iterator[Finding]:
    if wheel.tags.is_any:
        return
    unserved: dict[int, list[Binary]] = {}
    for builds in grouped(wheel.modules, lambda binary: [module_family(binary.module or "")]).values():
        for minor in _pythons_to_serve(builds, wheel.tags):
            if not any(_can_import(build, minor, wheel.tags) for build in builds):
                unserved.setdefault(minor, []).append(builds[0])
                break
    for minor, modules in unserved.items():
        python = f"3.{minor}t" if wheel.tags.is_free_threaded else f"3.{minor}"
        essential = [binary for binary in modules if not _has_stand_in(binary.module or "", wheel)]
        blamed = essential or modules
        message = f"Python {python} installs {wheel.name}, and cannot import {blamed[0].module}: "
        message += f"{blamed[0].name} was built for another Python."
        yield wheel_fault(RULE, wheel, message, blamed, is_certain=bool(essential))


def _pythons_to_serve(builds: list[Binary], tags: WheelTags) -> list[int]:
    if not tags.is_open_ended:
        return list(tags.minors)
    minors = [minor for minor in tags.minors if minor >= OLDEST_MINOR]
    # A wheel with a build for each Python of its day cannot hold one for those to come.
    built = {python[0] for python in map(_built_for, builds) if python}
    return [minor for minor in minors if minor <= max(built)] if len(built) > 1 else minors


def _built_for(binary: Binary) -> tuple[int, bool] | None:
    """Give the one Python that can load a module, if there is only one."""
    for library in binary.needed:
        if match := _PYTHON_DLL.fullmatch(library):
            return int(match[1]), bool(match[2])
    return paths.python_of(binary.path)


def _can_import(binary: Binary, minor: int, tags: WheelTags) -> bool:
    if tags.implementation != "cp":
        return _built_for(binary) is None
    if _OTHER_IMPLEMENTATION.search(binary.name):
        return False
    for python in (_built_for(binary), paths.python_of(binary.path)):
        if python not in (None, (minor, tags.is_free_threaded)):
            return False
    suffix = _LINUX_SUFFIX.search(binary.name)
    return not suffix or suffix[1] in [_SUFFIX_CPUS.get(cpu, cpu) for cpu in binary.archs]


def _has_stand_in(module: str, wheel: WheelFile) -> bool:
    """Say whether the package goes on without the module, in a wheel that is meant for any Python."""
    is_for_any_python = wheel.tags.abis == {"none"} or len(wheel.modules) > 1
    return is_for_any_python and (module in wheel.code.modules or wheel.code.does_without(module))


RULE = Rule(
    "wrong-python",
    summary="A Python that installs the wheel cannot import one of its modules",
    mechanism="Python looks only for files with its own suffix, such as `.cpython-312-x86_64-linux-gnu.so`, or with a "
    "general one. On Windows a module is also tied to the python3XY.dll that it links to.",
    example="A wheel tagged `cp311.cp312`, or `cp311-abi3`, holds only `_core.cpython-311-x86_64-linux-gnu.so`.",
    today="Use the Python that the module was built for.",
    maintainers="Tag the wheel for the Python that built it, or build the module for the stable ABI.",
    in_wheel=unserved_pythons,
)
