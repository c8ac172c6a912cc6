"""The wheels that a project's own cibuildwheel settings select."""

import functools
import importlib.util
import re
import sys
from pathlib import Path
from typing import Any

from coimport.config.documents import dig, read_toml
from coimport.errors import MissingToolError, UsageError
from coimport.model.config import Config
from coimport.model.targets import DEFAULT_ARCH, Platform, host_target, normal_arch
from coimport.support.processes import run_process

# What `archs = "auto"` selects depends on the machine that asks, and a plan must not.
_ASK = """
import platform, sys
from cibuildwheel.__main__ import main
for question in sys.argv[1:]:
    system, machine = question.split()
    platform.machine = lambda: machine
    sys.argv[1:] = ["--print-build-identifiers", "--platform", system]
    try:
        main()
    except SystemExit as exit:
        if exit.code:
            raise
"""


def cibuildwheel_settings(folder: Path) -> dict[str, Any] | None:
    for name in ("cibuildwheel.toml", ".cibuildwheel.toml", "pyproject.toml"):
        if (folder / name).is_file():
            document = read_toml(folder / name)
            table = dig(document, "tool", "cibuildwheel")
            if isinstance(table, dict):
                return table
            if name != "pyproject.toml":  # its own file needs no table
                return document
    return None


def selected_identifiers(folder: Path, config: Config, platforms: tuple[Platform, ...]) -> tuple[str, ...]:
    """Ask as if cibuildwheel ran on one machine for each of the config's `archs`."""
    machines = [
        f"{platform} {_as_this_system_says(arch)}"
        for platform in dict.fromkeys(platforms)
        for arch in config.archs.get(platform, (DEFAULT_ARCH[platform],))
    ]
    return _ask(folder, tuple(machines), repr(cibuildwheel_settings(folder)))


@functools.cache
def _ask(folder: Path, machines: tuple[str, ...], _settings: str) -> tuple[str, ...]:
    if not importlib.util.find_spec("cibuildwheel"):
        message = "cibuildwheel is not installed, so coimport cannot ask which wheels it builds"
        raise MissingToolError(message, "Run: pip install cibuildwheel")
    finished = run_process([sys.executable, "-P", "-c", _ASK, *machines], cwd=folder)
    if finished.returncode:
        raise UsageError(f"cibuildwheel rejects the settings in {folder}", "Fix the error above.", finished.tail(10))
    return tuple(dict.fromkeys(re.findall(r"(?m)^\w+-\w+$", finished.output)))


def _as_this_system_says(arch: str) -> str:
    system = host_target().platform
    name = normal_arch(system, arch)
    return name.replace("x86_64", "amd64").upper() if system is Platform.WINDOWS else name
