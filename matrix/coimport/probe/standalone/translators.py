"""pybind11's live lists of exception translators, and what they make of standard C++ exceptions."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import c_char_p, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from coimport.probe.standalone.process_view import WORD, ProcessView, function
else:
    from process_view import WORD, function

STANDARD = {"out_of_range": IndexError, "invalid_argument": ValueError, "runtime_error": RuntimeError}


def translator_lists(view: ProcessView) -> dict[str, list[int]]:
    """For each internals id, the addresses of its translators, first asked first.

    The layout of the internals differs by version, so this looks in them for a linked list of function addresses.
    """
    found = {}
    for key, capsule in view.binding_state().items():
        if key.startswith("__pybind11_internals_") and type(capsule).__name__ == "PyCapsule":
            name = function(ctypes.pythonapi, "PyCapsule_GetName", c_char_p, ctypes.py_object)(capsule)
            pointer = function(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
            internals = view.peek(pointer(capsule, name))
            lists = (function_list(view, view.peek(internals + WORD * index)) for index in range(96))
            found[key] = next(filter(None, lists), [])
    return found


def function_list(view: ProcessView, node: int) -> list[int]:
    addresses: list[int] = []
    while node and len(addresses) < 1000:
        address = view.peek(node + WORD)
        if not view.library_at(address) or view.library_at(view.peek(address)):  # a type record starts with a pointer
            return []
        addresses.append(address)
        node = view.peek(node)
    return addresses


def mistranslations(view: ProcessView, lists: dict[str, list[int]]) -> list[tuple[str, str, str, str, str]]:
    """Only where the list belongs to libstdc++, whose exceptions can be made without a compiler."""
    found = []
    for key, addresses in lists.items():
        if sys.platform != "linux" or "libstdcpp" not in key:
            continue
        for thrown, expected in STANDARD.items():
            for address in addresses[:-1]:  # the last is pybind11's own
                answer = ask_in_a_fork(address, thrown, expected)
                if answer and answer != expected.__name__:
                    found.append((key, view.library_at(address), f"std::{thrown}", expected.__name__, answer))
                if answer:
                    break
    return found


def ask_in_a_fork(translator: int, thrown: str, expected: type) -> str:
    """The name of the Python exception, or nothing. A translator declines by throwing, which ends the process."""
    system = ctypes.PyDLL(None)
    reader, writer = os.pipe()
    child = system.fork()  # os.fork would run the packages' Python hooks, and the watcher's
    if child == 0:
        try:
            os.close(2)
            for number in (4, 6, 7, 11, 14):
                system.signal(number, None)
            system.alarm(10)
            ctypes.PYFUNCTYPE(None, c_void_p)(translator)(ctypes.byref(exception_pointer(thrown)))
        except BaseException as error:
            os.write(writer, (expected if isinstance(error, expected) else type(error)).__name__.encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read().decode()
    system.waitpid(child, None, 0)
    return answer


def exception_pointer(thrown: str) -> c_void_p:
    """A `std::exception_ptr`. Anything that is lacking for it ends the fork with no answer."""
    try:
        runtime, mangled = ctypes.CDLL("libstdc++.so.6"), f"St{len(thrown)}{thrown}"
        exception = function(runtime, "__cxa_allocate_exception", c_void_p, ctypes.c_size_t)(64)
        function(runtime, f"_ZN{mangled}C1EPKc", None, c_void_p, c_char_p)(exception, b"a test by coimport")
        start = function(runtime, "__cxa_init_primary_exception", c_void_p, c_void_p, c_void_p, c_void_p)
        start(exception, runtime[f"_ZTI{mangled}"], None)
        pointer = c_void_p()
        own = function(runtime, "_ZNSt15__exception_ptr13exception_ptrC1EPv", None, c_void_p, c_void_p)
        own(ctypes.byref(pointer), exception)
    except (OSError, AttributeError):
        os._exit(0)
    return pointer
