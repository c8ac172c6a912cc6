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
    """Returns the words to run, and an environment that is right about the platform and nothing else."""
    names_wine = Path(command[0]).name in _EMULATORS and len(command) > 1
    words = tuple(command[1:] if names_wine else command)
    if host.platform is Platform.LINUX and (names_wine or words[0].lower().endswith(".exe")):
        return _under_wine(words)
    if not shutil.which(words[0]):
        raise _cannot_run(words[0])
    return words, _environment(Interpreter(host, Path(sys.executable), Depth.NATIVE))


def _cannot_run(program: str) -> UsageError:
    reason = "it is not executable" if Path(program).exists() else "there is no such command"
    hint = "Check its name, and PATH."
    if program.endswith(".py"):
        hint = f"Put `python` before it: coimport why -- python {program}"
    return UsageError(f"cannot run {program}: {reason}", hint)


def _under_wine(words: tuple[str, ...]) -> tuple[tuple[str, ...], Environment]:
    from coimport.hosts import wine

    program = Path(os.path.abspath(wine.local_path(words[0].replace("\\", "/"))))
    for folder in (program.parent, program.parent.parent):
        python = folder / "python.exe"
        if program.is_file() and python.is_file():
            interpreter = Interpreter(Target(Platform.WINDOWS, "x86_64", ""), python, Depth.WINE)
            return (wine.windows_path(program), *words[1:]), _environment(interpreter)
    raise UsageError(f"cannot run {words[0]} under Wine", "Give the path of a python.exe, or of a program beside one.")


def _environment(interpreter: Interpreter) -> Environment:
    home = interpreter.executable.parent
    return Environment(interpreter, home, interpreter.executable, (), home)
