"""Cached environments, keyed by the exact wheels in them."""

import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from coimport.errors import IncompleteError, NoWheelError
from coimport.hosts.foreign_python import complete_environment
from coimport.install.folders import with_folders_built
from coimport.install.records import matches_records
from coimport.install.requirements import Requirements
from coimport.install.resolve import refresh_flags, requirements_file, resolve_files, target_arguments, variables_for
from coimport.install.uv import run_uv, uv_error
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import Platform, Target, host_target
from coimport.support import cache, progress
from coimport.support.files import digest_of, write_text
from coimport.support.secrets import without_secrets
from coimport.support.words import some

# Starts the watcher before any package's .pth file runs, and in a Python with -I, -E or its own PYTHONPATH too.
# Python reads these files in the order of their names. A user's environment never gets this one.
_HOOK_FILE = "!!coimport.pth"
_FIND_THE_HOOK = (
    'import io, os; _hook = os.environ.get("COIMPORT_PROBE") or os.environ.get("COIMPORT_HOOK"); '
    '_script = _hook and os.path.join(_hook, "sitecustomize.py"); '
    "_file = _script and os.path.exists(_script) and io.FileIO(_script); "
    '_file and (exec(_file.read(), {"__name__": "coimport_pth", "__file__": _script}), _file.close())\n'
)


def provide_environment(interpreter: Interpreter, requirements: Requirements | Sequence[str]) -> Environment:
    """A virtual environment. Each string is a line of a requirements file, or a wheel's absolute path."""
    target, pins = interpreter.target, files_to_install(interpreter, Requirements.of(requirements))

    def fill(root: Path) -> None:
        environment = _layout(interpreter, root)
        site = environment.site_dirs[0]
        if target.platform is not host_target().platform:  # uv cannot run that interpreter
            _install(pins, site, ["--target", str(site), *target_arguments(target)])
            complete_environment(environment)
        else:
            python = interpreter.executable
            made = run_uv("venv", "--quiet", "--no-project", "--allow-existing", "--python", python, root)
            if made.returncode:
                raise uv_error(made, f"make an environment for {python}")
            _install(pins, site, ["--python", str(environment.python)])
        _separate_twins(site)
        write_text(site / _HOOK_FILE, _FIND_THE_HOOK)

    key = digest_of(interpreter, interpreter.executable.stat().st_size, _identities(pins), _FIND_THE_HOOK)
    return _layout(interpreter, cache.entry("environments", key[:20], fill))


def files_to_install(interpreter: Interpreter, wanted: Requirements) -> Requirements:
    """Pin every package of the environment for `wanted`, with the hashes of its files."""
    if any(item.is_locked for item in wanted.items):
        return resolve_files(with_folders_built(wanted, interpreter), interpreter.target, wheels_only=False)
    try:
        return resolve_files(wanted, interpreter.target)
    except NoWheelError as error:  # some small pure-Python dependencies have never published a wheel
        try:
            return resolve_files(wanted, interpreter.target, wheels_only=False)
        except IncompleteError:
            raise error from None


def provide_site(target: Target, requirements: Requirements | Sequence[str]) -> Path:
    """The wheels unpacked for any target, to be read and never run."""
    pins = resolve_files(Requirements.of(requirements), target)

    def fill(root: Path) -> None:
        _install(pins, root / "site", ["--target", str(root / "site"), *target_arguments(target)])

    return cache.entry("environments", digest_of(target, _identities(pins))[:20], fill) / "site"


def _identities(pins: Requirements) -> list[object]:
    """The same bytes are the same package, wherever they lie."""
    return [(pin.name, pin.hashes or pin.text) for pin in pins.items]


def _install(pins: Requirements, site: Path, where: Sequence[str]) -> None:
    site.mkdir(parents=True, exist_ok=True)
    if not pins.items:
        return
    names = some(pin.name for pin in pins.items)
    progress.announce(f"installing {names}")
    refreshed = refresh_flags(pin.name for pin in pins.items if pin.url)
    # Installed files are hard links into uv's cache, so damage to either is damage to both.
    for extra in (refreshed, ["--no-cache", "--reinstall"]):
        with requirements_file(pins) as file:
            finished = run_uv(
                "pip", "install", "--quiet", "--no-deps", "-r", file, *where, *extra, env=variables_for(pins)
            )
        if finished.returncode and extra is refreshed and "Hash mismatch" in finished.output:
            continue  # uv's cache may hold an earlier file of that name
        if finished.returncode:
            raise uv_error(finished, f"install {names}")
        if matches_records(site):
            break
    for origin in site.glob("*.dist-info/direct_url.json"):
        if (text := origin.read_text("utf-8")) != without_secrets(text):
            origin.write_text(without_secrets(text), "utf-8")


def _separate_twins(site: Path) -> None:
    """Give each path a file of its own, as pip does.

    uv links equal files to one. The loader would then take two wheels' copies of a library for the same library.
    """
    seen = set()
    for path in list(site.rglob("*")):
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or not status.st_size:
            continue
        if status.st_ino in seen:
            own = shutil.copy2(path, f"{path}.coimport")
            os.replace(own, path)
        seen.add(status.st_ino)


def _layout(interpreter: Interpreter, root: Path) -> Environment:
    target = interpreter.target
    if target.platform is Platform.WINDOWS:
        scripts = root / "Scripts"
        return Environment(interpreter, root, scripts / "python.exe", (root / "Lib" / "site-packages",), scripts)
    site = root / "lib" / f"python{target.python}{target.abi_flags}" / "site-packages"
    return Environment(interpreter, root, root / "bin" / "python", (site,), root / "bin")
