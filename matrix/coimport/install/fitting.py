"""Which of a user's wheels fit a target."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from coimport.errors import UsageError
from coimport.install.resolve import name_of
from coimport.install.tags import wheel_fits
from coimport.model.targets import Target


def fitting_wheels(wheels: Sequence[Path], target: Target) -> list[Path]:
    """One wheel for each distribution. A folder may also hold its wheels for other targets."""
    fitting = [wheel for wheel in wheels if _fits(wheel, target)]
    fitting = [wheel for wheel in fitting if "musllinux" not in wheel.name or _is_only(wheel, fitting)]
    counts = Counter(name_of(str(wheel)) for wheel in fitting)
    for wheel in wheels:
        if not (count := counts[name_of(str(wheel))]):
            raise UsageError(f"{wheel.name} is not for {target}", "Pass the --platform and --python that it is for.")
        if count > 1:
            raise UsageError(f"{count} wheels of {name_of(str(wheel))} fit {target}", "Name the one to test.")
    return fitting


def _fits(wheel: Path, target: Target) -> bool:
    try:
        return wheel_fits(wheel.name, target, or_musl=True)
    except ValueError as error:
        raise UsageError(f"{wheel.name} is not a wheel's name", "Give the file the name it was built with.") from error


def _is_only(wheel: Path, wheels: Sequence[Path]) -> bool:
    return sum(name_of(str(each)) == name_of(str(wheel)) for each in wheels) == 1
