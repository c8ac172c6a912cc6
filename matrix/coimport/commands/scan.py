"""`coimport scan`: read the bytes, and judge them. None of their code runs."""

from collections.abc import Sequence
from pathlib import Path

from coimport.install.requirements import Requirements
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Gap, ranked
from coimport.model.results import Result, binary_records
from coimport.model.targets import Depth, Platform, host_target
from coimport.plan.selection import Selection, with_profiles
from coimport.rules import judge, judge_wheel
from coimport.scan.contents import merged
from coimport.scan.inventory import read_environment, read_wheels
from coimport.scan.wheel_file import wheel_files


def scan(selection: Selection) -> Result:
    given = selection.requirements
    wheels, others = given.wheels, given.with_items(item for item in given.items if not item.wheel)
    by_wheel = {wheel: read_wheels([wheel]) for wheel in dict.fromkeys(wheels)}
    unbuilt = [item for item in others.items if item.is_locked and item.url and not item.url.endswith(".whl")]
    installed = _read_installed(selection, others.with_items(item for item in others.items if item not in unbuilt))
    inventory = merged([*by_wheel.values(), installed])
    gaps = list(inventory.unreadable)
    for item in unbuilt:
        gaps.append(Gap(f"{item.name} has no wheel, and a build would run its code", "`coimport check` builds it."))
    if not inventory.distributions and not gaps:
        gaps.append(Gap("there is no distribution to scan", "Check the environment, or the requirements' markers."))
    return Result(
        "scan",
        findings=ranked(selection.reproducing([*judge(inventory), *_wheel_faults(by_wheel, installed)], wheels)),
        incomplete=tuple(gaps),
        depth=Depth.SCANNED,
        binaries=binary_records(inventory),
    )


def _wheel_faults(by_wheel: dict[Path, Inventory], installed: Inventory) -> list[Finding]:
    findings = []
    for wheel in wheel_files(by_wheel, installed):
        findings += judge_wheel(wheel)
    return findings


def _site_folders(selection: Selection) -> tuple[Sequence[Path], Platform]:
    """Another platform's interpreter cannot be asked, so there they are found from the layout."""
    given = Path(selection.env or "")
    system = selection.platform or (Platform.WINDOWS if given.suffix.lower() == ".exe" else selection.system)
    if any(given.glob("*.dist-info")):
        return [given], system
    if system is not host_target().platform:
        for root in (given, *given.parents[:2]):
            if found := [*root.glob("Lib/site-packages"), *root.glob("lib/python3*/site-packages")]:
                return found, system
    return selection.existing_environment().site_dirs, system


def _read_installed(selection: Selection, wanted: Requirements) -> Inventory:
    if selection.env:
        return read_environment(*_site_folders(selection))
    if not wanted.items:
        return Inventory()
    from coimport.install.environments import provide_site
    from coimport.install.interpreters import target_for
    from coimport.peers.profiles import load_profiles

    target = target_for(selection.system, selection.python)
    site = provide_site(target, with_profiles(wanted, target, load_profiles()))
    return read_environment([site], target.platform)
