"""Works out where a user's command runs, before anything is known of its Python."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from coimport.errors import UsageError
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import Depth, Platform, Target

_EMULATORS = ("wine", "wine64")


def first_guess(command: Sequence[str], host: Target) -> tuple[tuple[str, ...], Environment]:
    """The words to run, and an environment that is right about the platform and nothing else."""
    is_emulated = Path(command[0]).name in _EMULATORS and len(command) > 1
    words = tuple(command[is_emulated:])
    if host.platform is Platform.LINUX and (is_emulated or words[0].lower().endswith(".exe")):
        return _under_wine(words)
    if not shutil.which(words[0]):
        hint = (
            f"Put `python` before it: coimport why -- python {words[0]}"
            if words[0].endswith(".py")
            else "Check its name, and PATH."
        )
        raise UsageError(
            f"cannot run {words[0]}: "
            f"{'it is not executable' if Path(words[0]).exists() else 'there is no such command'}",
            hint,
        )
    return words, _environment(Interpreter(host, Path(sys.executable), Depth.NATIVE))


def _under_wine(words: tuple[str, ...]) -> tuple[tuple[str, ...], Environment]:
    from coimport.hosts import wine

    typed = words[0].replace("\\", "/")
    program = Path(os.path.abspath(typed[2:] if typed[:2].upper() == "Z:" else typed))
    pythons = (folder / "python.exe" for folder in (program.parent, program.parent.parent))
    python = next((path for path in pythons if path.is_file()), None)
    if not program.is_file() or python is None:
        raise UsageError(
            f"cannot run {words[0]} under Wine", "Give the path of a python.exe, or of a program beside one."
        )
    interpreter = Interpreter(Target(Platform.WINDOWS, "x86_64", ""), python, Depth.WINE)
    return (wine.windows_path(program), *words[1:]), _environment(interpreter)


def _environment(interpreter: Interpreter) -> Environment:
    home = interpreter.executable.parent
    return Environment(interpreter, home, interpreter.executable, (), home)
