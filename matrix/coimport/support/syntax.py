"""Parses Python, from any thread. Ruff keeps other code from calling `ast.parse` and `ast.literal_eval`."""

import ast
import contextlib
import gc
import threading
import warnings
from collections.abc import Iterator
from typing import Any

_parsing = threading.Lock()


def parse_python(source: str | bytes) -> ast.Module:
    with _undisturbed(), warnings.catch_warnings(action="ignore"):  # warnings are for the author of the code
        return ast.parse(source)  # noqa: TID251


def parse_literal(text: str) -> Any:
    with _undisturbed():
        return ast.literal_eval(text)  # noqa: TID251


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Python 3.11 can share one depth counter among threads, and then raises SystemError (CPython issue 106905).

    Another thread gets its turn only if a collection runs a finalizer. The lock alone would not keep out a library
    that parses, as `packaging` does.
    """
    with _parsing:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()
