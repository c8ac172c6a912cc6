"""Cached environments, keyed by the exact wheels in them."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from coimport.errors import IncompleteError, NoWheelError
from coimport.hosts.wine import windows_path
from coimport.install.records import matches_records
from coimport.install.resolve import name_of, resolve
from coimport.install.uv import TARGET_VARIABLES, run_uv, target_arguments, uv_environment, uv_error
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import Depth, Platform, Target
from coimport.support import cache, progress
from coimport.support.files import digest_of, file_sha256, local_path


def provide_environment(interpreter: Interpreter, requirements: Sequence[str]) -> Environment:
    """A virtual environment. Each requirement is a line of a requirements file, or a wheel's absolute path."""
    target = interpreter.target
    try:
        lines = _locked(requirements, target)
    except NoWheelError as error:  # some small pure-Python dependencies have never published a wheel
        try:
            lines = _locked(requirements, target, wheels_only=False)
        except IncompleteError:
            raise error from None

    def fill(root: Path) -> None:
        environment = _layout(interpreter, root)
        if interpreter.depth is Depth.WINE:
            _install(lines, root, environment.site_dirs[0], _elsewhere(environment.site_dirs[0], target))
            _complete_for_wine(environment)
            return
        made = run_uv("venv", "--quiet", "--no-project", "--allow-existing", "--python", interpreter.executable, root)
        if made.returncode:
            raise uv_error(made, f"make an environment for {interpreter.executable}")
        # A free-threaded build has a folder of another name.
        _install(lines, root, _layout(interpreter, root).site_dirs[0], ["--python", str(environment.python)])

    key = digest_of(interpreter, interpreter.executable.stat().st_size, _identities(lines))
    return _layout(interpreter, cache.entry("environments", key[:20], fill))


def provide_site(target: Target, requirements: Sequence[str]) -> Path:
    """The wheels unpacked for any target, to be read and never run."""
    lines = _locked(requirements, target)

    def fill(root: Path) -> None:
        _install(lines, root, root / "site", _elsewhere(root / "site", target))

    return cache.entry("environments", digest_of(target, _identities(lines))[:20], fill) / "site"


def _locked(requirements: Sequence[str], target: Target, *, wheels_only: bool = True) -> list[str]:
    """Pins, with the options and hashes that a requirements file gave."""
    if not requirements:
        return []
    options = [line for line in requirements if line.startswith("-")]
    hashes: dict[str, str] = {}
    for line in requirements:
        if " --hash" in line:
            hashes[name_of(line)] = hashes.get(name_of(line), "") + line[line.index(" --hash") :]
    pins = [pin + hashes.get(name_of(pin), "") for pin in resolve(requirements, target, wheels_only=wheels_only)]
    return [*options, *(["--only-binary :all:"] if wheels_only else []), *pins]


def _identities(lines: Sequence[str]) -> list[str]:
    """A wheel on disk can change and keep its name and version, so it counts by its bytes."""
    variables = uv_environment()
    sources = [variables.get(name, "") for name in ("UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX", "UV_FIND_LINKS")]
    folders = variables.get("UV_FIND_LINKS", "").split(",")
    folders += [line.partition(" ")[2] for line in lines if line.startswith("--find-links ")]
    names = {name_of(line) for line in lines}
    linked = [
        f"{wheel} {wheel.stat().st_mtime_ns}"
        for folder in folders
        if folder
        for wheel in sorted(local_path(folder).absolute().glob("*.whl"))
        if name_of(str(wheel)) in names
    ]
    pins = [file_sha256(local_path(line.split()[2])) if " @ file:" in line else line for line in lines]
    return sources + linked + pins


def _elsewhere(site: Path, target: Target) -> list[str]:
    return ["--python", sys.executable, "--target", str(site), *target_arguments(target)]


def _install(lines: Sequence[str], root: Path, site: Path, where: Sequence[str]) -> None:
    site.mkdir(parents=True, exist_ok=True)
    names = [name for name in map(name_of, lines) if name]
    if not names:
        return
    progress.announce(f"installing {', '.join(names[:5])}{' and more' if len(names) > 5 else ''}")
    pins = root / "pins.txt"
    pins.write_text("\n".join(lines), "utf-8")
    refreshed = [f"--refresh-package={name_of(line)}" for line in lines if " @ file:" in line]
    # Installed files are hard links into uv's cache, so damage to either is damage to both.
    for extra in (refreshed, ["--no-cache", "--reinstall"]):
        arguments = ["--quiet", "--no-deps", "-r", str(pins), *where, *extra]
        finished = run_uv("pip", "install", *arguments, env=TARGET_VARIABLES)
        if finished.returncode:
            raise uv_error(finished, f"install {', '.join(names)}")
        if matches_records(site):
            return


def _layout(interpreter: Interpreter, root: Path) -> Environment:
    if interpreter.target.platform is Platform.WINDOWS:
        scripts = root / "Scripts"
        return Environment(interpreter, root, scripts / "python.exe", (root / "Lib" / "site-packages",), scripts)
    usual = root / "lib" / f"python{interpreter.target.python}" / "site-packages"
    site = next(root.glob("lib/python*/site-packages"), usual)
    return Environment(interpreter, root, root / "bin" / "python", (site,), root / "bin")


def _complete_for_wine(environment: Environment) -> None:
    """What `venv` would do, which needs a function that Wine lacks."""
    from importlib.metadata import distributions

    home, site = environment.interpreter.executable.parent, environment.site_dirs[0]
    settings = f"home = {windows_path(home)}\ninclude-system-site-packages = false\n"
    (environment.root / "pyvenv.cfg").write_text(settings, "utf-8")
    environment.scripts.mkdir()
    launchers = home / "Lib" / "venv" / "scripts" / "nt"
    launcher = next(path for path in (launchers / "venvlauncher.exe", launchers / "python.exe") if path.exists())
    shutil.copyfile(launcher, environment.python)
    if (site / "Library").is_dir():  # a wheel's data files belong at the root
        (environment.root / "Library").symlink_to(site / "Library")
    for distribution in distributions(path=[str(site)]):
        for script in distribution.entry_points.select(group="console_scripts"):
            call = f"import sys, {script.module}; sys.exit({script.module}.{script.attr}())"
            (environment.scripts / f"{Path(script.name).name}.cmd").write_text(f'@python -c "{call}" %*\r\n', "utf-8")
