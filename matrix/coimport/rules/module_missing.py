"""A native module that a wheel was meant to have."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from coimport.model.findings import Finding
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import module_family, wheel_fault
from coimport.rules.evidence.wording import listed
from coimport.scan import paths
from coimport.scan.wheel_file import Sibling, WheelFile
from coimport.scan.wheel_tags import WheelTags

# What setuptools prints as it goes on without an `Extension(optional=True)`.
_FAILED_TO_COMPILE = re.compile(r'building extension "([\w.]+)" failed')
_NAMES_A_MACHINE = re.compile(
    r"avx|sse\d|neon|sve|x86|x64|amd64|arm|aarch|cuda|gpu|rocm|metal|linux|posix|unix|win|osx|mac|darwin|cocoa", re.I
)


class _Absence(NamedTuple):
    module: str
    evidence: str
    is_certain: bool


def missing_modules(wheel: WheelFile) -> Iterator[Finding]:
    present = set()
    for path in wheel.inventory.distributions[0].files:
        if name := paths.import_name(path):
            present.add(module_family(name))

    absences: dict[str, _Absence] = {}
    for absence in (*_failed_builds(wheel), *_siblings_modules(wheel, present), *_fallbacks(wheel)):
        family = module_family(absence.module)
        if family not in present and not wheel.is_excused(absence.module):
            absences.setdefault(family, absence)

    alike: dict[tuple[str, bool], list[str]] = {}
    for absence in absences.values():
        alike.setdefault((absence.evidence, absence.is_certain), []).append(absence.module)
    for (evidence, is_certain), modules in alike.items():
        yield wheel_fault(RULE, wheel, f"{wheel.name} lacks {listed(modules)}, {evidence}.", is_certain=is_certain)


def _failed_builds(wheel: WheelFile) -> Iterator[_Absence]:
    for module in _FAILED_TO_COMPILE.findall(wheel.build_log):
        yield _Absence(module, "which failed to compile", is_certain=True)


def _siblings_modules(wheel: WheelFile, present: set[str]) -> Iterator[_Absence]:
    if not wheel.tags.platforms:  # a pure wheel is the fallback for every other platform
        return
    holders: dict[str, list[Sibling]] = {}
    for sibling in wheel.siblings:
        for module in sorted(sibling.modules):
            if sibling.tags.platforms and module_family(module) not in present:
                holders.setdefault(module, []).append(sibling)
    for module, siblings in holders.items():
        is_certain = any(_should_match(wheel, sibling, module) for sibling in siblings)
        if is_certain or (wheel.tags.implementation == "cp" and not _names_a_machine(module)):
            names = listed([sibling.name for sibling in siblings], most=2)
            yield _Absence(module, f"unlike {names}", is_certain)


def _should_match(wheel: WheelFile, sibling: Sibling, module: str) -> bool:
    """Say whether nothing but a failed build explains why `sibling` has the module and `wheel` does not."""
    if module in wheel.code.always_imported and module not in wheel.code.modules:
        return True
    ours, theirs = wheel.tags, sibling.tags
    if (ours.implementation, ours.is_free_threaded) != (theirs.implementation, theirs.is_free_threaded):
        return False
    if _machine(ours) == _machine(theirs):
        return True
    if _names_a_machine(module):
        return False
    if not wheel.inventory.binaries:
        return True
    if ours.platforms[0].system is not theirs.platforms[0].system:
        return False
    if ours.platforms[0].cpus == theirs.platforms[0].cpus:
        return not wheel.code.does_without(module)
    # Code that names the module may choose it by the CPU. One that no code names is for users to import.
    return not wheel.code.mentions(module)


def _machine(tags: WheelTags) -> tuple[str, tuple[str, ...]]:
    return tags.platforms[0].family, tags.platforms[0].cpus


def _names_a_machine(module: str) -> bool:
    return bool(_NAMES_A_MACHINE.search(module.partition(".")[2] or module))


def _fallbacks(wheel: WheelFile) -> Iterator[_Absence]:
    """Find what the code tries to import from itself, in a wheel that is tagged as compiled and has no binary."""
    is_compiled = wheel.tags.implementation == "cp" and wheel.tags.abis != {"none"}
    if wheel.inventory.binaries or not is_compiled:
        return
    code = wheel.code
    for path in code.sources:
        for name, _, is_caught in code.imports_in(path):
            parent, _, leaf = name.rpartition(".")
            package_file = code.modules.get(parent, "")
            if not is_caught or name in code.modules or not package_file.endswith("/__init__.py"):
                continue
            if package_file == path or leaf.encode() not in code.sources[package_file]:  # else it may be an attribute
                yield _Absence(name, "which its code tries to import, and it has no native code", is_certain=True)


RULE = Rule(
    "module-missing",
    summary="A wheel lacks a native module that the release's other wheels have, or that failed to compile",
    mechanism="A build goes on without an optional extension that does not compile. The wheel then fails at import, "
    "or quietly falls back to slower code.",
    example="The speed-ups do not compile on the newest Python, and that wheel alone is published without them.",
    today="Use a wheel for another Python. If the module is left out on purpose, waive this rule for that wheel.",
    maintainers="Read that wheel's build log, and make the extension required when you build a release.",
    in_wheel=missing_modules,
)
