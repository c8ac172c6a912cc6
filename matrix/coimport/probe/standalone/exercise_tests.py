"""Finds and calls the tests that an exercise defines, and tells who ended an exercise or a test early."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Tuple

    Call = Tuple[str, int, int]  # the function's name, the id of the class that it was called on or 0, and its line

ASYNC_OR_GENERATOR = 0x20 | 0x80 | 0x200


def names_defined_in(code: Any) -> set[str]:
    """Of its `def` and `class` statements at any depth. A decorator may bind such a name to anything."""
    names = set()
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            names |= {constant.co_name, *names_defined_in(constant)}
    return names


def tests_in(namespace: dict[str, Any], code: Any) -> list[tuple[Any, str, Any]]:
    """List the tests that a script defines: the class if there is one, the name and the function."""
    tests: list[tuple[Any, str, Any]] = []
    defined = names_defined_in(code)
    for name, value in list(namespace.items()):
        is_class = issubclass(type(value), type)
        is_plain = getattr(type(value), "__module__", "") == "builtins"  # a proxy may act on any lookup
        if name not in defined and not ((is_plain or is_class) and getattr(value, "__module__", None) == "__main__"):
            continue
        if is_class:
            if name.startswith("Test") or value.__name__.startswith("Test") or hasattr(value, "skipTest"):
                tests += tests_of_class(value, defined)
        elif name.startswith("test") and is_test(value, name in defined):
            tests.append((None, name, value))
    return tests


def tests_of_class(owner: Any, defined: set[str]) -> list[tuple[Any, str, Any]]:
    """With those that it inherits, its static and class methods, and those of the classes inside it."""
    methods: dict[str, Any] = {}
    for base in reversed(owner.__mro__):
        methods.update(vars(base))
    tests = []
    for name, method in methods.items():
        if getattr(owner, "__abstractmethods__", None):
            continue
        if name.startswith("Test") and isinstance(method, type):
            tests += tests_of_class(method, defined)
        elif name.startswith(("test", "runTest")) and is_test(getattr(owner, name), name in defined):
            tests.append((owner, name, method))
    return tests


def is_test(value: Any, has_a_def: bool) -> bool:
    if type(value).__name__ == "FixtureFunctionDefinition" or hasattr(value, "_pytestfixturefunction"):
        return False
    return hasattr(value, "__code__") or (has_a_def and callable(value))


def function_of(test: Any) -> Any:
    """Look through a decorator that made an object of it. Give None if that keeps no function."""
    test = getattr(test, "__func__", test)
    for _ in range(20):  # a proxy may have any attribute
        if type(test) is type(function_of):
            return test
        test = getattr(test, "__wrapped__", None)
    return None


def needs_pytest(owner: Any, test: Any) -> bool:
    function = function_of(test)
    if not function or function.__code__.co_flags & ASYNC_OR_GENERATOR:
        return True
    if hasattr(function, "pytestmark") or hasattr(test, "pytestmark"):
        return True
    required: int = function.__code__.co_argcount - len(function.__defaults__ or ())
    return required > (1 if takes_its_owner(owner, test) else 0)


def takes_its_owner(owner: Any, test: Any) -> bool:
    return bool(owner) and not isinstance(test, staticmethod)


def call_in(frame: Any) -> Call:
    """Tell which test has just been entered. One method is another test in each class that inherits it."""
    code = frame.f_code
    first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    owner: Any = first if issubclass(type(first), type) else type(first)
    is_method = any(code.co_name in vars(base) for base in owner.__mro__)
    return code.co_name, id(owner) if is_method else 0, code.co_firstlineno


def was_called(owner: Any, name: str, test: Any, calls: set[Call]) -> bool:
    owner_id = id(owner) if takes_its_owner(owner, test) else 0
    lines = {line for called, called_on, line in list(calls) if (called, called_on) == (name, owner_id)}
    function = function_of(test)
    if owner_id or not function or function.__code__.co_name != name:
        return bool(lines)
    return function.__code__.co_firstlineno in lines


def run_test(owner: Any, name: str, test: Any) -> BaseException | None:
    """Return the exception by which the test was skipped, if it was."""
    should_fail = any(getattr(marked, "__unittest_expecting_failure__", False) for marked in (test, owner))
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
        if not should_fail:
            raise
    else:
        if should_fail and not any(getattr(marked, "__unittest_skip__", False) for marked in (test, owner)):
            raise AssertionError(f"{name} is marked expectedFailure, but passed")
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
