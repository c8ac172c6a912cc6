"""Lets stages say what they are doing without knowing who listens."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from coimport.support.secrets import without_secrets
from coimport.support.shell import shell_line

_listeners: list[Callable[[str], None]] = []
_command_listeners: list[Callable[[str], None]] = []


def announce(activity: str) -> None:
    for listener in _listeners:
        listener(without_secrets(activity))


def announce_command(command: Sequence[object]) -> None:
    """Call it before starting a program, so that --verbose can show it."""
    for listener in _command_listeners:
        listener(without_secrets(shell_line([str(word) for word in command])))


@contextlib.contextmanager
def listening(listener: Callable[[str], None], *, to_commands: bool = False) -> Iterator[None]:
    listeners = _command_listeners if to_commands else _listeners
    listeners.append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)
