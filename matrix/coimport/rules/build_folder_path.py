"""A library or another file that is found only through an absolute path of the build machine."""

import os
from collections.abc import Iterator

from coimport.model.attempts import Attempt, Phase
from coimport.model.faults import Damage
from coimport.model.findings import Finding
from coimport.model.scenarios import Scenario
from coimport.rules.evidence.baked_paths import baked_paths
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.rules.evidence.frames import culprit_at
from coimport.rules.evidence.needs import UnmetNeed, must_load, unmet_needs
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wheel_faults import wheel_fault
from coimport.rules.evidence.wording import listed
from coimport.scan.wheel_file import WheelFile


def absolute_routes(wheel: WheelFile) -> Iterator[Finding]:
    by_library: dict[str, list[UnmetNeed]] = {}
    for need in unmet_needs(wheel):
        if _is_only_route(need, wheel):
            by_library.setdefault(need.library, []).append(need)

    for library, needs in by_library.items():
        first = needs[0]
        message = f"{first.user.path} in {wheel.name} finds {os.path.basename(library)} only through "
        message += f"{listed(first.build_folders)} on the build machine."
        if first.bundled:
            message += f" Nothing leads it to the bundled {first.bundled.path}."
        users = [need.user for need in needs]
        yield wheel_fault(RULE, wheel, message, users, is_certain=any(must_load(wheel, user) for user in users))


def _is_only_route(need: UnmetNeed, wheel: WheelFile) -> bool:
    if not need.build_folders:
        return False
    if need.bundled or need.library.startswith("/"):
        return True
    if wheel.tags.platforms[0].family != "linux":  # another rule says that the tag does not allow the library
        return False
    # A plain linux wheel may use any library of the system, so only this machine can tell where it comes from.
    is_there = any(os.path.exists(os.path.join(folder, need.library)) for folder in need.build_folders)
    return is_there and not _system_has(need.library)


def _system_has(library: str) -> bool:
    import sysconfig

    triplet = sysconfig.get_config_var("MULTIARCH") or ""
    folders = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", f"/lib/{triplet}", f"/usr/lib/{triplet}")
    return any(os.path.exists(os.path.join(folder, library)) for folder in folders)


def notices(scenario: Scenario, seen: Seen) -> Iterator[Attempt]:
    """Find such a path in the code itself. It shows only when the wheel runs, and only here does it work."""
    if scenario.apart not in seen.release or not scenario.order:
        return
    (attempt,) = seen.attempts
    for distribution in seen.inventory.distributions:
        if distribution.name == scenario.apart:
            for baked in baked_paths(attempt, distribution, seen):
                words = f"{baked.written_in} uses {baked.outside}, which is not in the wheel"
                yield attempt.failing(Damage(RULE.name, baked.written_in, words), Phase.IMPORT, scenario.order[-1])


def explain(case: Case) -> Iterator[Cause]:
    damage = case.attempt.how
    if isinstance(damage, Damage) and damage.rule == RULE.name:
        mechanism = "The path is written into that file. It works on this machine, and no user has it."
        advice = "put the file into the wheel, and find it from the package's own folder"
        culprits = (culprit_at(damage.file, case.inventory),)
        yield Cause(RULE.name, damage.words, culprits, mechanism, "", advice, is_certain=True)


RULE = Rule(
    "build-folder-path",
    summary="A wheel finds a library or another file only through an absolute path of the build machine",
    mechanism="The linker or the build wrote down where the file lay. The wheel passes its tests for as long as that "
    "folder exists, and fails for every user. An RPATH shows in the bytes. `run` also sees a library, a module or a "
    "data file that an import takes from such a path.",
    example="A module has the RPATH /home/runner/work/build/lib, and none that starts with $ORIGIN.",
    today="Put the library's folder in LD_LIBRARY_PATH, or in DYLD_LIBRARY_PATH on macOS.",
    maintainers="Bundle the library, and link with an RPATH that starts with $ORIGIN or @loader_path. auditwheel and "
    "delocate do both.",
    in_wheel=absolute_routes,
    notices=notices,
    explain=explain,
    rank=105,
)
