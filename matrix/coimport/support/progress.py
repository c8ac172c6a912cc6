"""Lets stages say what they are doing without knowing who listens."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from coimport.support.secrets import without_secrets

_listeners: list[Callable[[str], None]] = []


def announce(activity: str) -> None:
    for listener in _listeners:
        listener(without_secrets(activity))


def announce_command(command: Sequence[object]) -> None:
    """Not needed: --verbose sees every child that `subprocess` starts."""


@contextlib.contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
