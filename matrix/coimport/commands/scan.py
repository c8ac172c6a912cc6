"""`coimport scan`: read the bytes, and judge them. None of their code runs."""

from collections.abc import Sequence
from pathlib import Path

from coimport.commands.selection import Selection, with_profiles
from coimport.install.requirements import Requirements
from coimport.model.binaries import Inventory
from coimport.model.findings import Gap, ranked
from coimport.model.results import BinaryRecord, Result
from coimport.model.targets import Depth, Platform, host_target
from coimport.rules import judge
from coimport.scan.contents import merged
from coimport.scan.inventory import read_environment, read_wheels


def scan(selection: Selection) -> Result:
    given = selection.requirements
    wheels, others = given.wheels, given.with_items(item for item in given.items if not item.wheel)
    inventory = merged([read_wheels(wheels), _read_installed(selection, others)])
    gaps = list(inventory.unreadable)
    if not inventory.distributions and not gaps:
        gaps.append(Gap("there is no distribution to scan", "Check the environment, or the requirements' markers."))
    return Result(
        "scan",
        findings=ranked(selection.reproducing(judge(inventory), wheels)),
        incomplete=tuple(gaps),
        depth=Depth.SCANNED,
        binaries=binary_records(inventory),
    )


def binary_records(inventory: Inventory) -> tuple[BinaryRecord, ...]:
    return tuple(
        BinaryRecord(each.distribution, each.path, each.module, each.pybind11_ids) for each in inventory.binaries
    )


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
