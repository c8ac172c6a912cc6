"""Finds and calls the tests that an exercise defines, and tells who ended an exercise or a test early."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ASYNC_OR_GENERATOR = 0x20 | 0x80 | 0x200


def tests_in(namespace: dict[str, Any]) -> list[tuple[Any, str, Any]]:
    """List the tests that a script defines: the class if there is one, the name and the function."""
    tests: list[tuple[Any, str, Any]] = []
    for name, value in list(namespace.items()):
        is_class = issubclass(type(value), type)
        is_plain = getattr(type(value), "__module__", "") == "builtins"  # a proxy may act on any lookup
        if not (is_plain or is_class) or getattr(value, "__module__", None) != "__main__":
            continue
        if name.startswith("test") and hasattr(value, "__code__"):
            tests.append((None, name, value))
        elif is_class and (value.__name__.startswith("Test") or hasattr(value, "skipTest")):
            tests += tests_of_class(value)
    return tests


def tests_of_class(owner: Any) -> list[tuple[Any, str, Any]]:
    """With those that it inherits, its static and class methods, and those of the classes inside it."""
    methods: dict[str, Any] = {}
    for base in reversed(owner.__mro__):
        methods.update(vars(base))
    tests = []
    for name, method in methods.items():
        if getattr(owner, "__abstractmethods__", None):
            continue
        if name.startswith("Test") and isinstance(method, type):
            tests += tests_of_class(method)
        elif name.startswith(("test", "runTest")) and hasattr(getattr(owner, name), "__code__"):
            tests.append((owner, name, method))
    return tests


def needs_pytest(owner: Any, test: Any) -> bool:
    takes_its_owner = bool(owner) and not isinstance(test, staticmethod)
    test = getattr(test, "__func__", test)
    code = test.__code__
    if code.co_flags & ASYNC_OR_GENERATOR or hasattr(test, "pytestmark"):
        return True
    required: int = code.co_argcount - len(test.__defaults__ or ())
    return required > (1 if takes_its_owner else 0)


def run_test(owner: Any, name: str, test: Any) -> BaseException | None:
    """Return the exception by which the test was skipped, if it was."""
    try:
        if hasattr(owner, "skipTest"):
            sys.modules["unittest"].TestSuite([owner(name)]).debug()
        elif owner:
            getattr(owner(), name)()
        else:
            test()
    except BaseException as error:
        if type(error).__name__ in ("Skipped", "SkipTest"):
            return error
        if not any(getattr(marked, "__unittest_expecting_failure__", False) for marked in (test, owner)):
            raise
    return None


def line_that_did_not_mean_it(ending: BaseException, source: str, path: str) -> int | None:
    """Return the exercise's line at which an exit or a skip came, unless that line asks for one."""
    line, traceback = None, ending.__traceback__
    while traceback:
        if traceback.tb_frame.f_code.co_filename == path:
            line = traceback.tb_lineno
        traceback = traceback.tb_next
    words = "".join(source.split("\n")[line - 1 : line]).lower() if line else ""
    return None if any(word in words for word in ("exit(", "quit(", "raise ", "skip")) else line
