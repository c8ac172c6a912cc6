"""uv's config files: what they say, and a copy without what is only about a project's own uv."""

import contextlib
import os
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coimport.install.pip_settings import is_on

# The uv that we run is coimport's own dependency, so the version that a project asks of its own does not apply.
_PROJECT_ONLY = ("required-version", "workspace", "sources")
_LOCATIONS = ("find-links", "index-url", "extra-index-url", "url", "cache-dir")


@dataclass(frozen=True)
class _Config:
    path: Path
    table: dict[str, Any]  # with its relative paths made absolute


def pip_tables(folder: Path) -> list[dict[str, Any]]:
    """List the tables of settings that `uv pip` reads when it is run in `folder`, strongest first."""
    configs = [_first_readable(_project_files(folder))]
    if not _names_its_config():
        configs += [_first_readable([_user_file()]), _first_readable(_system_files())]
    tables = []
    for config in configs:
        if config:
            tables += [config.table.get("pip", {}), config.table]
    return tables


@contextlib.contextmanager
def config_variables(folder: Path) -> Iterator[dict[str, str]]:
    """Yield variables that point uv at an edited copy of the settings that it would find, if it needs one."""
    config = _first_readable(_project_files(folder))
    if not config or "required-version" not in config.table:
        yield {}
        return
    import tomlkit

    kept = {key: value for key, value in config.table.items() if key not in _PROJECT_ONLY}
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        if config.path.name == "pyproject.toml":
            copy = Path(scratch, "pyproject.toml")
            kept = {"tool": {"uv": kept}}
        else:
            copy = Path(scratch, "uv.toml")
        copy.write_text(tomlkit.dumps(kept), "utf-8")
        yield {"UV_CONFIG_FILE": str(copy)} if _names_its_config() else {"UV_PROJECT": scratch}


def _names_its_config() -> bool:
    return bool(os.environ.get("UV_CONFIG_FILE")) or is_on(os.environ.get("UV_NO_CONFIG"))


def _project_files(folder: Path) -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if is_on(os.environ.get("UV_NO_CONFIG")):
        return []
    start = Path(folder, os.environ.get("UV_PROJECT", "")).absolute()
    files = []
    for parent in (start, *start.parents):
        files += [parent / "uv.toml", parent / "pyproject.toml"]
    return files


def _user_file() -> Path:
    variable = "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(variable) or os.path.expanduser("~/.config"), "uv", "uv.toml")


def _system_files() -> list[Path]:
    if os.name == "nt":
        folders = [os.environ.get("PROGRAMDATA", "C:/ProgramData")]
    else:
        folders = [*os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":"), "/etc"]
    return [Path(folder, "uv", "uv.toml") for folder in folders]


def _first_readable(files: list[Path]) -> _Config | None:
    for path in files:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # uv reports a file that it cannot read
            table = tomllib.loads(path.read_text("utf-8-sig"))
            if path.name == "pyproject.toml":
                table = table["tool"]["uv"]
            return _Config(path, _with_absolute_paths("", dict(table), path.parent))
    return None


def _with_absolute_paths(key: str, value: Any, base: Path) -> Any:
    if isinstance(value, dict):
        return {name: _with_absolute_paths(name, member, base) for name, member in value.items()}
    if isinstance(value, list):
        return [_with_absolute_paths(key, member, base) for member in value]
    if key in _LOCATIONS and isinstance(value, str) and "://" not in value:
        return str((base / value).absolute())
    return value
