"""A needed library that a user of the wheel would not have."""

import re
from collections.abc import Iterator

from coimport.model.findings import Finding
from coimport.rules.evidence.needs import UnmetNeed, must_load, unmet_needs
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import wheel_fault
from coimport.rules.evidence.wording import listed
from coimport.scan.wheel_file import WheelFile

# Too big to bundle, so wheels for a GPU often ask their users to install the maker's toolkit.
_GPU_TOOLKIT = re.compile(
    r"lib(cu(dart|blas|dnn|fft|file|pti|rand|solver|sparse|tensor)|npp|nccl|nv(rtc|JitLink|jpeg|ToolsExt|vm|shmem)"
    r"|amdhip|hip|hsa-|roc(m|blas|fft|rand|solver|sparse|tracer|tx)|rccl|MIOpen).*"
)


def missing_libraries(wheel: WheelFile) -> Iterator[Finding]:
    if any(tag.family == "linux" for tag in wheel.tags.platforms[:1]):  # this tag says nothing of the system
        return
    by_library: dict[str, list[UnmetNeed]] = {}
    for need in unmet_needs(wheel):
        if not need.build_folders or not (need.bundled or need.library.startswith("/")):
            by_library.setdefault(need.library, []).append(need)

    doubtful = []
    for library, needs in by_library.items():
        essential = [need for need in needs if must_load(wheel, need.user)]
        may_be_provided = not needs[0].bundled and (wheel.unread_dependencies or _GPU_TOOLKIT.fullmatch(library))
        if essential and not may_be_provided:
            yield wheel_fault(RULE, wheel, _message(essential[0], wheel), [need.user for need in essential])
        else:
            doubtful += needs
    if doubtful:
        yield wheel_fault(RULE, wheel, _warning(doubtful, wheel), [need.user for need in doubtful], is_certain=False)


def _message(need: UnmetNeed, wheel: WheelFile) -> str:
    start = f"{need.user.path} in {wheel.name} needs {need.library}"
    if need.bundled:
        return f"{start}, and has no search path that leads to the bundled {need.bundled.path}."
    message = f"{start}, which is not bundled, and which {wheel.tags.platforms[0].text} does not provide."
    if need.build_folders:
        message += f" It looks in {listed(need.build_folders)}, which only the build machine has."
    return message


def _warning(needs: list[UnmetNeed], wheel: WheelFile) -> str:
    users = listed(list(dict.fromkeys(need.user.name for need in needs)))
    libraries = listed(list(dict.fromkeys(need.library for need in needs)))
    message = f"{users} in {wheel.name} will load only where something else provides {libraries}."
    if wheel.unread_dependencies:
        message += f" Its dependencies were not read: {listed(wheel.unread_dependencies)}."
    return message


RULE = Rule(
    "library-missing",
    summary="A binary needs a library that is neither bundled nor allowed by the wheel's tag",
    mechanism="A wheel may count only on its own libraries, its dependencies', a GPU driver and the few that its tag "
    "guarantees. Any other is there on the build machine, and not on a user's.",
    example="A wheel is renamed to manylinux without being repaired, and its module needs libssl.so.3.",
    today="Install that library on the system. If your users are told to, waive this rule.",
    maintainers="Bundle the library with auditwheel, delvewheel or delocate, or depend on the wheel that has it.",
    in_wheel=missing_libraries,
)
