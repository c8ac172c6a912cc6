"""The uv settings of the project that coimport is run in, less those that are about the project's own uv."""

import contextlib
import os
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

# The uv that we run is coimport's own dependency, so the version that a project asks of its own does not apply.
_PROJECT_ONLY = ("required-version", "workspace", "sources")
_LOCATIONS = ("find-links", "index-url", "extra-index-url", "url", "cache-dir")


@contextlib.contextmanager
def config_variables(folder: Path, added: Mapping[str, object]) -> Iterator[dict[str, str]]:
    """Variables that point uv at an edited copy of the settings that it would find from `folder`, if it needs one."""
    chosen = os.environ.get("UV_CONFIG_FILE")
    is_off = os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on")
    files = [Path(chosen)] if chosen else [] if is_off else _candidates(folder)
    path, table = next(_tables(files), (folder / "uv.toml", {}))
    if not added and "required-version" not in table:
        yield {}
        return
    import tomlkit

    kept = {key: _absolute(key, value, path.parent) for key, value in table.items() if key not in _PROJECT_ONLY}
    kept |= added
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        copy = Path(scratch, "pyproject.toml" if path.name == "pyproject.toml" else "uv.toml")
        copy.write_text(tomlkit.dumps({"tool": {"uv": kept}} if copy.name == "pyproject.toml" else kept), "utf-8")
        yield {"UV_CONFIG_FILE": str(copy)} if chosen or is_off else {"UV_PROJECT": scratch}


def _candidates(folder: Path) -> list[Path]:
    start = Path(folder, os.environ.get("UV_PROJECT", "")).absolute()
    return [each / name for each in (start, *start.parents) for name in ("uv.toml", "pyproject.toml")]


def _tables(files: list[Path]) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in files:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # uv reports a file that it cannot read
            document = tomllib.loads(path.read_text("utf-8-sig"))
            yield path, dict(document["tool"]["uv"] if path.name == "pyproject.toml" else document)


def _absolute(key: str, value: object, base: Path) -> object:
    if isinstance(value, dict):
        return {name: _absolute(name, each, base) for name, each in value.items()}
    if isinstance(value, list):
        return [_absolute(key, each, base) for each in value]
    is_path = key in _LOCATIONS and isinstance(value, str) and "://" not in value
    return str((base / str(value)).absolute()) if is_path else value
