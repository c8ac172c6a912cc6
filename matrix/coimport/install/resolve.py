"""Turns requirements into exact pins for a target."""

import contextlib
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from coimport.errors import IncompleteError, MissingToolError
from coimport.install.index_settings import read_index_settings
from coimport.install.interpreters import find_interpreter
from coimport.install.locks.pylock import item_of
from coimport.install.requirements import Requirements
from coimport.install.requirements import name_of as name_of
from coimport.install.uv import TARGET_VARIABLES, run_uv, uv_error
from coimport.model.targets import Platform, Target, host_target
from coimport.support.words import some

_UV_SYSTEMS = {Platform.LINUX: "manylinux_2_39", Platform.WINDOWS: "pc-windows-msvc", Platform.MACOS: "apple-darwin"}
_UV_ARCHS = {"arm64": "aarch64", "universal2": "aarch64", "x86": "i686"}


def resolve(
    requirements: Requirements | Sequence[str], target: Target, *, with_dependencies: bool = True
) -> tuple[str, ...]:
    """Pins as a lock file holds them. Every package must have a wheel."""
    flags = ["--only-binary=:all:", *(() if with_dependencies else ("--no-deps",))]
    pins = _compile(Requirements.of(requirements), target, "pins.txt", flags)
    return tuple(line.strip() for line in pins.splitlines() if line.strip())


def resolve_files(requirements: Requirements, target: Target, *, wheels_only: bool = True) -> Requirements:
    """Pins with the hashes of their files, since a wheel can be replaced and keep its name and version.

    The requirements themselves must have wheels. Unless `wheels_only`, their dependencies may be sdists.
    """
    if not requirements.items:
        return Requirements()
    # A lock file may name an sdist or a repository, and its tool would build that.
    binary = [":all:"] if wheels_only else [item.name for item in requirements.items if not item.is_locked]
    flags = [f"--only-binary={name}" for name in binary]
    flags += refresh_flags(item.name for item in requirements.items if item.url.startswith("http"))
    if requirements.is_locked:
        flags.append("--no-deps")
    lock = tomllib.loads(_compile(requirements, target, "pylock.toml", flags))
    given_hashes: dict[str, tuple[str, ...]] = {}
    for item in requirements.items:
        given_hashes[item.name] = (*given_hashes.get(item.name, ()), *item.hashes)
    locked = {item.name for item in requirements.items if item.is_locked}
    pins = []
    for package in lock.get("packages", []):
        pin = item_of(package, Path.cwd())
        pins.append(replace(pin, hashes=given_hashes.get(pin.name) or pin.hashes, is_locked=pin.name in locked))
    options = [*requirements.options, "--only-binary :all:"] if wheels_only else requirements.options
    return Requirements(tuple(pins), tuple(options))


def variables_for(requirements: Requirements) -> dict[str, str]:
    """Let uv look for a locked version on every index. Its hashes keep out another file of that name."""
    locked = [item for item in requirements.items if item.is_locked]
    if locked and all(item.hashes or item.url for item in locked):
        return TARGET_VARIABLES | {"UV_INDEX_STRATEGY": "unsafe-best-match"}
    return TARGET_VARIABLES


def refresh_flags(names: Iterable[str]) -> list[str]:
    """Make uv look at these packages' files again, which it refuses to be asked while it works offline."""
    if read_index_settings().is_offline:
        return []
    return [f"--refresh-package={name}" for name in names]


def target_arguments(target: Target) -> list[str]:
    """Makes `uv pip` choose wheels for `target`, which this machine need not be able to run."""
    host = host_target()
    if target.implementation:
        raise IncompleteError(f"cannot choose wheels for {target}", "coimport installs only for CPython.")
    arguments = ["--python", _python_like(target), "--python-version", target.python]
    if (target.platform, target.arch, target.libc) == (host.platform, host.arch, host.libc):
        return arguments
    arch = _UV_ARCHS.get(target.arch, target.arch)
    if target.platform is Platform.LINUX and arch not in ("x86_64", "aarch64"):
        raise IncompleteError(f"cannot choose wheels for {target} on this machine", f"Run it on Linux {target.arch}.")
    system = "unknown-linux-musl" if target.libc == "musl" else _UV_SYSTEMS[target.platform]
    return [*arguments, "--python-platform", f"{arch}-{system}"]


@contextlib.contextmanager
def requirements_file(requirements: Requirements) -> Iterator[Path]:
    """In a private folder that does not last, because it may hold passwords."""
    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        path = Path(scratch, "requirements.txt")
        path.write_text(requirements.text, "utf-8")
        yield path


def _python_like(target: Target) -> str:
    """uv has no flag for the free-threaded ABI: it follows the interpreter that it is given."""
    host, version = host_target(), target.python + target.abi_flags
    if target.abi_flags == host.abi_flags:
        return sys.executable
    try:
        return str(find_interpreter(host.platform, version).executable)
    except MissingToolError:
        return version  # uv downloads it


def _compile(requirements: Requirements, target: Target, output: str, flags: Sequence[str]) -> str:
    with requirements_file(requirements.with_items(replace(item, hashes=()) for item in requirements.items)) as wanted:
        pins = wanted.with_name(output)
        quiet = ("--quiet", "--no-header", "--no-annotate")
        arguments = (str(wanted), "--output-file", str(pins), *quiet, *flags, *target_arguments(target))
        finished = run_uv("pip", "compile", *arguments, env=variables_for(requirements))
        if finished.returncode:
            raise uv_error(finished, f"resolve {some(map(str, requirements.items))} for {target}")
        return pins.read_text("utf-8")
