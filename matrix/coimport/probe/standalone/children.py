"""Keeps a child under watch, though it is given variables of its own or its parent ends before it has started."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from coimport.probe.standalone.event_log import EventLog

ENV_AT = 10  # among the arguments of Popen, counted from 0
KEPT: dict[str, str] = {}  # the variables that every child gets


def with_kept(variables: Any) -> Any:
    """None stands for this process's own."""
    given = os.environ if variables is None else variables
    if not hasattr(given, "keys"):  # a mistake, which is for the real function to tell of
        return variables
    names = {os.fsdecode(name) for name in given if isinstance(name, (str, bytes))}
    missing = {name: value for name, value in KEPT.items() if name not in names}
    return {**given, **missing} if missing else variables


def keep_variables(variables: dict[str, str]) -> None:
    KEPT.update(variables)
    for name, position in (("execve", 2), ("posix_spawn", 2), ("posix_spawnp", 2), ("spawnve", 3)):
        if hasattr(os, name):
            Starter(name, position)
    unset = os.unsetenv

    def unsetenv(name: Any) -> None:
        """They leave `os.environ`, but stay for children that inherit, as of `os.system` and `multiprocessing`."""
        if os.fsdecode(name) not in KEPT:
            unset(name)

    os.unsetenv = unsetenv
    if hasattr(os.environ, "unsetenv"):  # Python 3.8
        os.environ.unsetenv = unsetenv


class Starter:
    """Takes the place of a function in `os` that is given a child's variables. It never becomes a method."""

    def __init__(self, name: str, position: int) -> None:
        self.real, self.position = getattr(os, name), position
        self.__module__, self.__name__, self.__qualname__ = "os", name, name
        setattr(os, name, self)
        if self.real in os.supports_fd:
            os.supports_fd.add(self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.real(*with_kept_among(arguments, options, self.position), **options)

    def __reduce__(self) -> str:
        return self.__name__


def with_kept_among(arguments: tuple[Any, ...], options: dict[str, Any], position: int) -> list[Any]:
    """Return a call's arguments, and amend its options."""
    amended = list(arguments)
    if len(amended) > position:
        amended[position] = with_kept(amended[position])
    elif (variables := with_kept(options.get("env"))) is not None:
        options["env"] = variables
    return amended


def watch_subprocess(subprocess: Any, log: EventLog) -> None:
    import functools  # subprocess has loaded it

    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_and_tell(self: Any, *arguments: Any, **options: Any) -> None:
        start(self, *with_kept_among(arguments, options, ENV_AT), **options)
        try:  # noqa: SIM105 (contextlib would load more into the process)
            os.close(os.open(os.path.join(log.folder, f"{self.pid}.spawned"), os.O_WRONLY | os.O_CREAT))
        except OSError:
            pass

    subprocess.Popen.__init__ = start_and_tell
