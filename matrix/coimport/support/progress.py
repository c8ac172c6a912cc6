"""Lets stages say what they are doing without knowing who listens."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from coimport.model.results import Result
from coimport.support.secrets import without_secrets

_listeners: list[Callable[[str], None]] = []
_followers: list[Callable[[Result], None]] = []


def announce(activity: str) -> None:
    for listener in _listeners:
        listener(without_secrets(activity))


def share(known: Result) -> None:
    """Pass on what is known so far, to be shown now and kept if the run is interrupted."""
    for follower in _followers:
        follower(known)


@contextlib.contextmanager
def following(follower: Callable[[Result], None]) -> Iterator[None]:
    _followers.append(follower)
    try:
        yield
    finally:
        _followers.remove(follower)


@contextlib.contextmanager
def unshared() -> Iterator[None]:
    """Keep to itself what is learnt meanwhile, such as the findings of a check with other versions."""
    followers, _followers[:] = list(_followers), []
    try:
        yield
    finally:
        _followers[:] = followers


def announce_command(command: Sequence[object]) -> None:
    """Not needed: --verbose sees every child that `subprocess` starts."""


@contextlib.contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
