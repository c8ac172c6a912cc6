"""The dependencies that an old release was published with."""

import datetime
import tomllib
from collections.abc import Sequence
from typing import Any

from packaging.version import Version

from coimport.install.requirements import Requirements
from coimport.install.resolve import requirements_file, target_arguments
from coimport.install.uv import TARGET_VARIABLES, run_uv
from coimport.model.targets import Target


def caps_of_release_day(requirements: Sequence[str], target: Target) -> list[str]:
    """Bounds like "numpy<2", at the major versions of the day on which the requirements' wheels were uploaded.

    A release rarely excludes a dependency's next major version, and often cannot import beside it. Empty if the index
    gives no dates.
    """
    own = _packages(requirements, target, "--no-deps")
    dates = [wheel["upload-time"] for each in own for wheel in each.get("wheels", []) if "upload-time" in wheel]
    if not dates:
        return []
    then = _packages(requirements, target, f"--exclude-newer={(max(dates) + datetime.timedelta(days=1)).isoformat()}")
    others = [each for each in then if "version" in each and all(each["name"] != mine["name"] for mine in own)]
    return [f"{each['name']}<{Version(each['version']).major + 1}" for each in others]


def _packages(requirements: Sequence[str], target: Target, flag: str) -> list[dict[str, Any]]:
    with requirements_file(Requirements.of(requirements)) as wanted:
        lock = wanted.with_name("pylock.toml")
        arguments = ["--quiet", "--only-binary=:all:", flag, *target_arguments(target)]
        failed = run_uv("pip", "compile", wanted, "--output-file", lock, *arguments, env=TARGET_VARIABLES).returncode
        return [] if failed else list(tomllib.loads(lock.read_text("utf-8")).get("packages", []))
