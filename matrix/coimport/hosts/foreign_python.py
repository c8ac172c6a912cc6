"""A Python for another system than this machine's: today, Windows Python under Wine."""

import importlib.util
import shutil
from pathlib import Path

from coimport.errors import IncompleteError, MissingToolError
from coimport.hosts import wine
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import Depth, Platform, Target, host_target
from coimport.support.conda import EXTRA_HINT, conda_python


def can_emulate(target: Target) -> bool:
    host = host_target()
    is_windows_on_linux = (target.platform, host.platform) == (Platform.WINDOWS, Platform.LINUX)
    return is_windows_on_linux and target.arch == host.arch == "x86_64"


def missing() -> MissingToolError | None:
    if obstacle := wine.missing():
        return obstacle
    if not importlib.util.find_spec("rattler"):
        return MissingToolError("a Windows Python for Wine needs py-rattler", EXTRA_HINT)
    return None


def foreign_interpreter(target: Target) -> Interpreter:
    try:
        prefix = conda_python(target)
    except IncompleteError as error:  # only the cells of this Python are held up by a missing tool
        raise MissingToolError(error.message, error.hint, error.output) from error
    return Interpreter(target, prefix / "python.exe", Depth.WINE)


def complete_environment(environment: Environment) -> None:
    """Makes unpacked wheels a virtual environment. `venv` would, but needs a function that Wine lacks."""
    from importlib.metadata import distributions

    home, site = environment.interpreter.executable.parent, environment.site_dirs[0]
    settings = f"home = {wine.windows_path(home)}\ninclude-system-site-packages = false\n"
    (environment.root / "pyvenv.cfg").write_text(settings, "utf-8")
    environment.scripts.mkdir()
    names = (f"venvlauncher{environment.interpreter.target.abi_flags}.exe", "python.exe")
    launchers = (home / "Lib" / "venv" / "scripts" / "nt" / name for name in names)
    shutil.copyfile(next(path for path in launchers if path.exists()), environment.python)
    if (site / "Library").is_dir():  # a wheel's data files belong at the root
        (environment.root / "Library").symlink_to(site / "Library")
    for distribution in distributions(path=[str(site)]):
        for script in distribution.entry_points.select(group="console_scripts"):
            call = f"import sys, {script.module}; sys.exit({script.module}.{script.attr}())"
            (environment.scripts / f"{Path(script.name).name}.cmd").write_text(f'@python -c "{call}" %*\r\n', "utf-8")
