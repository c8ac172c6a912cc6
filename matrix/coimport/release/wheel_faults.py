"""What the bytes of a cell's wheels prove, whether or not the cell can run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coimport.errors import IncompleteError, NoWheelError
from coimport.install.environments import provide_site
from coimport.install.requirements import name_of
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Severity
from coimport.model.plans import Cell
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Platform, Target, host_target
from coimport.plan.distributions import read_metadata
from coimport.release.setting import Setting
from coimport.rules import judge_wheel
from coimport.scan.contents import merged
from coimport.scan.inventory import read_environment
from coimport.scan.metadata import needs_an_extra
from coimport.scan.wheel_file import WheelFile


def wheel_faults(
    subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting, release: Sequence[Path]
) -> list[Finding]:
    """Judge each wheel against its tags, its dependencies and `release`, which is every wheel of the folder."""
    findings = []
    for subject in subjects:
        others = merged(other.inventory for other in subjects if other is not subject)
        excused = list(setting.project.config.excused)
        wheel = WheelFile(subject.wheel, subject.inventory, others, release, excused, subject.log)
        if _may_rely_on_a_dependency(wheel):
            company = merged([others, *_dependencies(subjects, cell)])
            wheel = replace(wheel, company=company, has_whole_company=True)
        findings += judge_wheel(wheel)
    return [replace(finding, reproduce=setting.rerun(cell)) for finding in findings]


def _may_rely_on_a_dependency(wheel: WheelFile) -> bool:
    """Say whether the wheel would be blocked if its dependencies brought nothing. Only then are they worth reading."""
    if not wheel.unread_dependencies:
        return False
    findings = judge_wheel(replace(wheel, has_whole_company=True))
    return any(finding.severity is Severity.ERROR for finding in findings)


def _dependencies(subjects: Sequence[SubjectWheel], cell: Cell) -> list[Inventory]:
    """Read the wheels that the cell's own ask for. One by one, so that one without a wheel there hides no other."""
    own = {subject.distribution for subject in subjects}
    lines: list[str] = []
    for subject in subjects:
        lines += map(str, read_metadata(subject.wheel).get_all("Requires-Dist", []))
    found = []
    for line in dict.fromkeys(lines):
        if name_of(line) in own or needs_an_extra(line):
            continue
        try:
            site = provide_site(_nearest_installable(cell.target), [line])
        except NoWheelError:  # users build it from source, or lack it: no library of a wheel's comes with it
            continue
        except IncompleteError as error:
            message = f"cannot tell whether {name_of(line)} has a library that the wheel needs: {error.message}"
            raise IncompleteError(message, error.hint, error.output) from error
        found.append(read_environment([site], cell.target.platform))
    return found


def _nearest_installable(target: Target) -> Target:
    """uv cannot choose wheels for PyPy or the rarer CPUs. A dependency's libraries have the same names elsewhere."""
    if not target.is_supported:
        target = replace(target, python=host_target().python, implementation="", abi_flags="")
    if target.platform is Platform.LINUX and target.arch != "aarch64":
        target = replace(target, arch="x86_64")
    return target
