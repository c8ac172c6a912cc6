"""Finds a CPython that this machine can run for a platform."""

import ast
import functools
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from coimport.errors import IncompleteError, MissingToolError, UsageError
from coimport.hosts import wine
from coimport.install.uv import run_uv
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import DEFAULT_ARCH, Depth, Platform, Target, host_target, normal_arch
from coimport.support.conda import EXTRA_HINT, conda_python
from coimport.support.processes import run_process

OLDEST = (3, 8)
_VERSION = re.compile(r"(?:python|cp)?(\d)\.?(\d{1,2})(\.\d+)?")
_DESCRIBE = """
import sys
del sys.path[0]  # or the working folder's modules could shadow the standard library
import site
site.addsitedir = site.execsitecustomize = site.execusercustomize = lambda *_, **__: None  # no package's code runs
site.main()
import os, sysconfig
machine = sysconfig.get_platform().replace("win-", "") if os.name == "nt" else os.uname().machine
folders = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
print("coimport:" + ascii([
    sys.implementation.name, sys.version_info[:2], machine, sys.executable, sys.prefix,
    folders + [folder for folder in site.getsitepackages() if folder != sys.prefix], sysconfig.get_path("scripts"),
]))
"""


def find_interpreter(platform: Platform, python: str | None, arch: str | None = None) -> Interpreter:
    """`python` is a version or a path."""
    host = host_target()
    target = target_for(platform, python, arch)
    if obstacle := cannot_run(target):
        raise obstacle
    if platform is not host.platform:
        return Interpreter(target, conda_python(target) / "python.exe", Depth.WINE)
    if python and not _VERSION.fullmatch(python):
        return inspect_environment(python).interpreter
    return local_interpreter(target) or _fetch(target)


def target_for(platform: Platform, python: str | None, arch: str | None = None) -> Target:
    host = host_target()
    arch = arch or (host.arch if platform is host.platform else DEFAULT_ARCH[platform])
    if python is None:
        return Target(platform, arch, host.python)
    if not (version := _VERSION.fullmatch(python)):
        return Target(platform, arch, inspect_environment(python).interpreter.target.python)
    if version[1] != "3" or int(version[2]) < OLDEST[1]:
        raise UsageError(f"Python {python} is not supported", "Choose a CPython 3 from 3.8 on.")
    return Target(platform, arch, f"3.{version[2]}")


def cannot_run(target: Target) -> MissingToolError | None:
    """Why no process can be started for `target` here. Downloads nothing."""
    host = host_target()
    if (target.platform, target.arch) == (host.platform, host.arch):
        return None
    if (host.platform, target.platform, host.arch, target.arch) != (Platform.LINUX, Platform.WINDOWS, *["x86_64"] * 2):
        where = f"{target.platform} {target.arch}"
        return MissingToolError(f"this machine cannot run {where}", f"Run it on {where}; `coimport scan` works here.")
    if obstacle := wine.missing():
        return obstacle
    if not importlib.util.find_spec("rattler"):
        return MissingToolError("a Windows Python for Wine needs py-rattler", EXTRA_HINT)
    return None


@functools.cache
def local_interpreter(target: Target) -> Interpreter | None:
    if target == host_target():
        return Interpreter(target, Path(getattr(sys, "_base_executable", sys.executable)), Depth.NATIVE)
    for candidate in _candidates(target.python):
        try:
            found = inspect_environment(candidate).interpreter
        except UsageError:  # such as pyenv's shim for a version that is not active
            continue
        if found.target == target:
            return found
    return None


@functools.cache
def inspect_environment(python: str) -> Environment:
    """The environment of an interpreter, named by path, by command, or by its folder."""
    inside = (Path(python, *parts) for parts in (("bin", "python"), ("Scripts", "python.exe"), ("python.exe",)))
    program = shutil.which(python) or next((str(path) for path in inside if path.is_file()), None)
    hint = "Give a version such as 3.12, or the path of a CPython 3.8 or newer."
    if not program:
        raise UsageError(f"there is no Python at {python}", hint)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    finished = run_process([os.path.abspath(program), "-B", "-S", "-c", _DESCRIBE], env=variables, timeout=60)
    answer = re.search(r"^coimport:(.*)$", finished.output, re.MULTILINE)
    if not answer:
        raise UsageError(f"{python} is not a working Python 3", hint, finished.tail(5))
    implementation, version, machine, executable, prefix, folders, scripts = ast.literal_eval(answer[1])
    if implementation != "cpython" or version < OLDEST:
        raise UsageError(f"{python} is {implementation} {version[0]}.{version[1]}", hint)
    system = host_target().platform
    target = Target(system, normal_arch(system, machine), f"{version[0]}.{version[1]}")
    sites = {Path(folder).resolve(): Path(folder) for folder in reversed(folders) if os.path.isdir(folder)}
    interpreter = Interpreter(target, Path(executable), Depth.NATIVE)
    return Environment(interpreter, Path(prefix), Path(executable), tuple(reversed(sites.values())), Path(scripts))


def _candidates(version: str) -> Iterator[str]:
    pyenv = Path(os.environ.get("PYENV_ROOT", os.path.expanduser("~/.pyenv")), "versions")
    # A free-threaded build's name ends in "t".
    yield from (str(path) for path in sorted(pyenv.glob(f"{version}.*[0-9]/bin/python"), reverse=True))
    yield f"python{version}"
    found = run_uv("python", "find", "--system", "--no-project", f"cpython@{version}")  # --quiet would hide it
    if not found.returncode:
        yield found.tail(1)


def _fetch(target: Target) -> Interpreter:
    hint = f"Check the version. To add it, run: uv python install {target.python}"
    missing = MissingToolError(f"Python {target.python} is not on this machine", hint)
    try:
        prefix = conda_python(target)
    except IncompleteError as error:
        raise missing from error
    return Interpreter(target, prefix / ("python.exe" if os.name == "nt" else "bin/python"), Depth.NATIVE)
