"""Finds a CPython that this machine can run for a platform."""

import functools
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from coimport.errors import IncompleteError, MissingToolError, UsageError
from coimport.hosts import foreign_python
from coimport.install.uv import run_uv
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import DEFAULT_ARCH, Depth, Platform, Target, host_target, normal_arch
from coimport.support.conda import conda_python
from coimport.support.processes import run_process
from coimport.support.syntax import parse_literal

OLDEST = (3, 8)
_OLDEST_FREE_THREADED = 13
_VERSION = re.compile(r"(?:python|cp)?(\d)\.?(\d{1,2})(?:\.\d+)?(t?)")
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
    sys.implementation.name, sys.version_info[:2], machine, "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else "",
    sys.executable, sys.prefix,
    folders + [folder for folder in site.getsitepackages() if folder != sys.prefix], sysconfig.get_path("scripts"),
]))
"""


def find_interpreter(platform: Platform, python: str | None, arch: str | None = None, libc: str = "") -> Interpreter:
    """`python` is a version, such as 3.12 or 3.13t, or a path."""
    target = target_for(platform, python, arch, libc)
    if obstacle := cannot_run(target):
        raise obstacle
    if platform is not host_target().platform:
        return foreign_python.foreign_interpreter(target)
    if python and not _VERSION.fullmatch(python):
        return inspect_environment(python).interpreter
    return local_interpreter(target) or _fetch(_as_run_here(target))


def target_for(platform: Platform, python: str | None, arch: str | None = None, libc: str = "") -> Target:
    host = host_target()
    if platform is host.platform:
        usual = replace(host, arch=arch or host.arch, libc=libc or host.libc)
    else:
        usual = Target(platform, arch or DEFAULT_ARCH[platform], host.python, libc, host.abi_flags)
    if python is None:
        return usual
    if not (version := _VERSION.fullmatch(python)):
        found = inspect_environment(python).interpreter.target
        arch = arch or (found.arch if platform is host.platform else usual.arch)
        return replace(usual, arch=arch, python=found.python, abi_flags=found.abi_flags)
    if version[1] != "3" or int(version[2]) < OLDEST[1]:
        raise UsageError(f"Python {python} is not supported", "Choose CPython 3.8 or newer.")
    if version[3] and int(version[2]) < _OLDEST_FREE_THREADED:
        raise UsageError(f"there is no Python {python}", "Free-threaded builds start at 3.13t.")
    return replace(usual, python=f"3.{version[2]}", abi_flags=version[3])


def cannot_run(target: Target) -> MissingToolError | None:
    """Why no process can be started for `target` here. Downloads nothing."""
    host, target = host_target(), _as_run_here(target)
    if not target.is_supported:
        return MissingToolError(f"coimport cannot run {target}", "`coimport scan` can read its wheels.")
    archs = (host.arch, "x86") if host.platform is Platform.WINDOWS else (host.arch,)
    if (target.platform, target.libc) == (host.platform, host.libc) and target.arch in archs:
        return None
    if foreign_python.can_emulate(target):
        return foreign_python.missing()
    libc = f" with {target.libc or 'glibc'}" if target.platform is Platform.LINUX and target.libc != host.libc else ""
    where = f"{target.platform} {target.arch}{libc}"
    return MissingToolError(f"this machine cannot run {where}", f"Run it on {where}; `coimport scan` works here.")


def _as_run_here(target: Target) -> Target:
    """A Mac runs its own half of a universal2 wheel."""
    host = host_target()
    return (
        replace(target, arch=host.arch) if (target.platform, target.arch) == (host.platform, "universal2") else target
    )


@functools.cache
def local_interpreter(target: Target) -> Interpreter | None:
    target = _as_run_here(target)
    if target == host_target():
        return Interpreter(target, Path(getattr(sys, "_base_executable", sys.executable)), Depth.NATIVE)
    for candidate in _candidates(target):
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
    implementation, version, machine, flags, executable, prefix, folders, scripts = parse_literal(answer[1])
    if implementation != "cpython" or version < OLDEST:
        raise UsageError(f"{python} is {implementation} {version[0]}.{version[1]}", hint)
    host = host_target()
    arch = normal_arch(host.platform, machine)
    target = Target(host.platform, arch, f"{version[0]}.{version[1]}", host.libc, flags)
    sites = {Path(folder).resolve(): Path(folder) for folder in reversed(folders) if os.path.isdir(folder)}
    interpreter = Interpreter(target, Path(executable), Depth.NATIVE)
    return Environment(interpreter, Path(prefix), Path(executable), tuple(reversed(sites.values())), Path(scripts))


def _candidates(target: Target) -> Iterator[str]:
    pyenv = Path(os.environ.get("PYENV_ROOT", os.path.expanduser("~/.pyenv")), "versions")
    installed = pyenv.glob(f"{target.python}.*[0-9]{target.abi_flags}/bin/python")
    yield from (str(path) for path in sorted(installed, reverse=True))
    yield f"python{target.python}{target.abi_flags}"
    request = _uv_request(target, target.abi_flags or "+gil")  # or else a free-threaded build that comes first would do
    found = run_uv("python", "find", "--system", "--no-project", request)  # --quiet would hide it
    if not found.returncode:
        yield found.tail(1)


def _uv_request(target: Target, variant: str) -> str:
    version = target.python + variant
    return version if target.arch == host_target().arch else f"cpython-{version}-{target.platform}-{target.arch}"


def _fetch(target: Target) -> Interpreter:
    hint = f"Check the version. To add it, run: uv python install {_uv_request(target, target.abi_flags)}"
    missing = MissingToolError(f"Python {target.python}{target.abi_flags} is not on this machine", hint)
    try:
        prefix = conda_python(target)
    except IncompleteError as error:
        raise missing from error
    return Interpreter(target, prefix / ("python.exe" if os.name == "nt" else "bin/python"), Depth.NATIVE)
