"""Which of a user's wheels fit a target."""

from collections import Counter
from collections.abc import Sequence

from coimport.errors import UsageError
from coimport.install.requirements import Item
from coimport.install.tags import wheel_fits
from coimport.model.targets import Target


def wheels_for_other_targets(items: Sequence[Item], target: Target) -> list[Item]:
    """A folder may hold each distribution's wheels for several targets, of which exactly one must fit."""
    wheels = [item for item in items if item.wheel]
    others = [wheel for wheel in wheels if not _fits(str(wheel), target)]
    counts = Counter(wheel.name for wheel in wheels if wheel not in others)
    for wheel in wheels:
        if not counts[wheel.name]:
            is_musl = "musllinux" in str(wheel) and not target.libc
            hint = "Pass the --platform and --python that it is for."
            musl_hint = "A musllinux wheel needs a musl system, such as Alpine. `coimport scan` can read it here."
            raise UsageError(f"{wheel} was not built for {target}", musl_hint if is_musl else hint)
        if counts[wheel.name] > 1:
            raise UsageError(f"{counts[wheel.name]} wheels of {wheel.name} fit {target}", "Name the one to test.")
    return others


def _fits(name: str, target: Target) -> bool:
    try:
        return wheel_fits(name, target)
    except ValueError as error:
        raise UsageError(f"{name} is not a valid wheel name", "Give the file the name it was built with.") from error
