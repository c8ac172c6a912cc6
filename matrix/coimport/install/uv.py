"""Runs uv with the user's settings, and turns its failures into short errors."""

import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from coimport.errors import IncompleteError, NoWheelError
from coimport.install.pip_settings import as_uv_variables, is_on, read_pip_settings
from coimport.install.uv_config import config_variables
from coimport.support import cache
from coimport.support.processes import Finished, run_process

NETWORK_HINT = "Check the network, and the index, proxy and certificate settings of pip or uv."

# These would make uv act on some other environment, or leave ours depending on its cache.
_DROPPED = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_REQUIRE_HASHES", "UV_LINK_MODE")
_UNREACHABLE = re.compile(
    r"Failed to fetch|error sending request|Request failed|could not be queried|returned a 40[13]|"
    r"network (connectivity is|was) disabled|dns error|timed out",
    re.IGNORECASE,
)
_UNWRITABLE_CACHE = re.compile(
    r"initialize cache|cache.*(Permission denied|Read-only file|Access is denied)", re.DOTALL
)
_DAMAGED_CACHE = re.compile(r"cache|deserializ|archive-v|wheel is invalid", re.IGNORECASE)


@functools.cache
def _settings() -> dict[str, str]:
    return read_pip_settings(os.environ)


def uv_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _DROPPED}
    return kept | as_uv_variables(_settings(), os.environ) | {"UV_NO_PROGRESS": "1", "UV_NO_WRAP": "1", "NO_COLOR": "1"}


def pip_forbids_index() -> bool:
    return is_on(_settings().get("no-index"))


def run_uv(*arguments: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Finished:
    """Run uv, with `env` added to the user's settings. A failure that blames uv's cache is tried again with another."""
    from uv import find_uv_bin

    command = [find_uv_bin(), *arguments]
    uses_index = arguments[0] == "build" or arguments[:2] in (("pip", "install"), ("pip", "compile"))
    if uses_index and pip_forbids_index():
        command.append("--no-index")
    with config_variables(cwd or Path.cwd()) as config:
        variables = uv_environment() | config | dict(env or {})
        finished = run_process(command, env=variables, cwd=cwd)
        if finished.returncode and _UNWRITABLE_CACHE.search(finished.tail(12)):
            variables["UV_CACHE_DIR"] = str(cache.folder("uv"))
            finished = run_process(command, env=variables, cwd=cwd)
        if finished.returncode and arguments[0] == "pip" and _blames_cache(finished.output):
            return run_process(command, env=variables | {"UV_NO_CACHE": "1"}, cwd=cwd)
    return finished


def _blames_cache(output: str) -> bool:
    return bool(_DAMAGED_CACHE.search(output)) and not (_UNREACHABLE.search(output) or "No solution" in output)


# uv's default for another machine is older than what current wheels ask for.
TARGET_VARIABLES = {"MACOSX_DEPLOYMENT_TARGET": "15.0"}


def uv_error(finished: Finished, action: str) -> IncompleteError:
    said = finished.tail(12)
    if _UNREACHABLE.search(finished.output):
        return IncompleteError(f"cannot {action}: the package index cannot be reached", NETWORK_HINT, said)
    if "Hash mismatch" in finished.output:
        hint = "Check the --hash values. If the file was replaced on purpose, update them."
        return IncompleteError(f"cannot {action}: a file does not have the expected hash", hint, said)
    if "No solution found" in finished.output:
        hint = "Check the names and versions, or choose another --python or --platform."
        return NoWheelError(f"cannot {action}: no matching wheels were found", hint, said)
    return IncompleteError(f"cannot {action}", "Fix what uv reports above.", said)
