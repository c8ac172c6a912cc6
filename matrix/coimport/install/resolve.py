"""Turns requirements into exact pins for a target."""

import contextlib
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coimport.errors import IncompleteError, MissingToolError
from coimport.install.interpreters import find_interpreter
from coimport.install.requirements import Item, Requirements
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
    binary = [":all:"] if wheels_only else [item.name for item in requirements.items]
    flags = [f"--only-binary={name}" for name in binary]
    flags += [f"--refresh-package={item.name}" for item in requirements.items if item.url.startswith("http")]
    lock = tomllib.loads(_compile(requirements, target, "pylock.toml", flags))
    pins = []
    for package in lock.get("packages", []):
        pin = _pin(package)
        given = tuple(each for item in requirements.items if item.name == pin.name for each in item.hashes)
        pins.append(replace(pin, hashes=given or pin.hashes))
    return Requirements(tuple(pins), (*requirements.options, *(["--only-binary :all:"] if wheels_only else [])))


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
        finished = run_uv("pip", "compile", *arguments, env=TARGET_VARIABLES)
        if finished.returncode:
            raise uv_error(finished, f"resolve {some(map(str, requirements.items))} for {target}")
        return pins.read_text("utf-8")


def _pin(package: dict[str, Any]) -> Item:
    """From an entry of a pylock.toml file."""
    name, url = package["name"], ""
    if source := package.get("archive") or package.get("directory") or package.get("vcs"):
        url = source.get("url") or Path(source["path"]).absolute().as_uri()
        url = f"{source['type']}+{url}@{source['commit-id']}" if "vcs" in package else url
        url += f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
    files = [*package.get("wheels", []), *(package[kind] for kind in ("archive", "sdist") if kind in package)]
    digests = [file.get("hashes", {}).get("sha256") for file in files]
    hashes = tuple(f"sha256:{digest}" for digest in digests) if all(digests) else ()
    return Item(name, f"{name} @ {url}" if url else f"{name}=={package['version']}", url=url, hashes=hashes)
