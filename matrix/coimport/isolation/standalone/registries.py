"""An exercise that reports what pybind11 holds under each live id: types, exception translators and shared data.

The layout of the internals differs by version and by C++ library, so each table is known by what its entries hold.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
from ctypes import c_bool, c_char_p, c_size_t, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from coimport.probe.standalone.process_view import WORD, ProcessView, function
    from coimport.probe.standalone.translators import function_list
else:
    from _coimport_process_view import WORD, ProcessView, function
    from _coimport_translators import function_list

INTERNALS, MODULE_LOCAL = "__pybind11_internals_", "__pybind11_module_local_"
MOST_WORDS = 160
WORDS_AFTER_FIRST_CLASS = 10
DEALLOC_WORD = 7  # of pybind11's type_info
UPCAST_SLOT = 5  # of libstdc++'s __class_type_info
ANYTHING = "..."


def describe_registries() -> str:
    view, classes = ProcessView({"recorder": None}, ""), all_classes()
    registries = {}
    for key, capsule in view.binding_state().items():
        if key.startswith(INTERNALS) and type(capsule).__name__ == "PyCapsule":
            registries[key] = describe_registry(view, key, capsule, classes)
    return json.dumps(registries)


def describe_registry(view: ProcessView, key: str, capsule: object, classes: dict[int, type]) -> dict[str, Any]:
    fields = fields_of(view, view.peek(pointer_in(capsule)), classes)
    types, shared_data = {}, []
    addresses: list[int] = []
    for field in fields:
        types.update(bound_types(view, field, classes))
        shared_data += string_keys(view, field)
        addresses = addresses or function_list(view, field)
    translators = []
    for address in addresses:
        translators.append({"library": view.library_at(address), "catches": caught_types(key, address)})
    return {
        "types": types,
        "local_types": local_types(view, key, classes),
        "translators": translators,
        "shared_data": shared_data,
    }


def all_classes() -> dict[int, type]:
    """Find every class of the process, by its address."""
    found: dict[int, type] = {}
    pending: list[type] = [object]
    while pending:
        cls = pending.pop()
        if id(cls) not in found:
            found[id(cls)] = cls
            pending += type.__subclasses__(cls)
    return found


def pointer_in(capsule: object) -> int:
    name = function(ctypes.pythonapi, "PyCapsule_GetName", c_char_p, ctypes.py_object)(capsule)
    return int(function(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)(capsule, name))


def fields_of(view: ProcessView, internals: int, classes: dict[int, type]) -> list[int]:
    """Read the words of the internals. They end soon after pybind11's own base classes."""
    words = [view.peek(internals + WORD * index) for index in range(MOST_WORDS)]
    for index, word in enumerate(words):
        if word in classes:
            return words[: index + WORDS_AFTER_FIRST_CLASS]
    return []


def linked_nodes(view: ProcessView, node: int) -> Iterator[int]:
    seen = set()
    while node and node not in seen:
        seen.add(node)
        yield node
        node = view.peek(node)


def bound_types(view: ProcessView, first: int, classes: dict[int, type]) -> dict[str, str]:
    """Read a hash table of C++ types as mangled name -> the library that bound it. Empty for anything else."""
    found = {}
    for position, node in enumerate(linked_nodes(view, first)):
        # libc++ and MSVC keep one more word before the key than libstdc++ does.
        for entry in (node + WORD, node + 2 * WORD):
            cpp_type, value = view.peek(entry), view.peek(entry + WORD)
            is_bound = value in classes or view.peek(value) in classes  # a native enum, or a class
            name = type_name(view, cpp_type) if is_bound else ""
            if name:
                dealloc = 0 if value in classes else view.peek(value + DEALLOC_WORD * WORD)
                found[name] = view.library_at(dealloc) or view.library_at(cpp_type)
        if position > 0 and not found:  # MSVC's list starts with an empty node
            break
    return found


def local_types(view: ProcessView, key: str, classes: dict[int, type]) -> dict[str, str]:
    found = {}
    for cls in classes.values():
        capsule = type.__getattribute__(cls, "__dict__").get(key.replace(INTERNALS, MODULE_LOCAL))
        if capsule is not None:
            record = pointer_in(capsule)
            name = type_name(view, view.peek(record + WORD))
            found[name] = view.library_at(view.peek(record + DEALLOC_WORD * WORD))
    return found


def type_name(view: ProcessView, cpp_type: int) -> str:
    """Read the mangled name in a `std::type_info`. Empty if that is not one."""
    if not view.library_at(cpp_type) or not view.library_at(view.peek(cpp_type)):
        return ""
    if view.peek(cpp_type + 2 * WORD).to_bytes(WORD, sys.byteorder).startswith(b".?A"):  # MSVC holds it in place
        return ctypes.string_at(cpp_type + 2 * WORD).decode("ascii", "replace")
    name = view.peek(cpp_type + WORD) & ~(1 << 63)  # Apple's arm64 keeps a flag in the top bit
    return ctypes.string_at(name).decode("ascii", "replace") if view.library_at(name) else ""


def string_keys(view: ProcessView, first: int) -> list[str]:
    """Read the keys of a libstdc++ hash table of strings. Empty for anything else."""
    keys = []
    for node in linked_nodes(view, first):
        text, length, capacity = (view.peek(node + WORD * index) for index in (1, 2, 3))
        is_string = 0 < length < 200 and (text == node + 3 * WORD or length <= capacity < 400)
        if not is_string:
            return []
        words = [view.peek(text + offset).to_bytes(WORD, sys.byteorder) for offset in range(0, length + 1, WORD)]
        key = b"".join(words).partition(b"\0")[0].decode("ascii", "replace")
        if len(key) != length or not key.isprintable():
            return []
        keys.append(key)
    return keys


def caught_types(key: str, translator: int) -> list[str]:
    """Ask a translator which C++ types it catches. Empty where it cannot be asked.

    A translator declines an exception by throwing it again, which ends the process, so this is done in a fork.
    """
    if sys.platform != "linux" or "libstdcpp" not in key:
        return []
    system = ctypes.PyDLL(None)
    reader, writer = os.pipe()
    child = system.fork()  # os.fork would run the packages' Python hooks, and the watcher's
    if child == 0:
        try:
            os.close(2)
            for number in (4, 6, 7, 11, 14):
                system.signal(number, None)
            system.alarm(10)
            throw_spy_at(translator, writer)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        names = pipe.read().decode("ascii", "replace").split()
    system.waitpid(child, None, 0)
    return names


def throw_spy_at(translator: int, report: int) -> None:
    """Hand the translator an exception whose type writes down each `catch` that it is compared with."""

    def is_derived_from(_: int, caught: int, __: int) -> bool:
        os.write(report, (c_char_p.from_address(caught + WORD).value or b"") + b"\n")
        return False

    runtime = ctypes.CDLL("libstdc++.so.6")
    function(runtime, "_ZSt13set_terminatePFvvE", c_void_p, c_void_p)(ctypes.CDLL(None)._exit)
    callback = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, c_void_p)(is_derived_from)
    header = 2  # the words before a virtual table's first slot
    table = (c_void_p * 11)(*(c_void_p * 11).in_dll(runtime, "_ZTVN10__cxxabiv117__class_type_infoE"))
    table[header + UPCAST_SLOT] = ctypes.cast(callback, c_void_p)
    name = ctypes.create_string_buffer(b"11CoimportSpy")
    spy = (c_void_p * 2)(ctypes.addressof(table) + header * WORD, ctypes.addressof(name))

    exception = function(runtime, "__cxa_allocate_exception", c_void_p, c_size_t)(64)
    function(runtime, "__cxa_init_primary_exception", c_void_p, c_void_p, c_void_p, c_void_p)(exception, spy, None)
    pointer = c_void_p()
    own = function(runtime, "_ZNSt15__exception_ptr13exception_ptrC1EPv", None, c_void_p, c_void_p)
    own(ctypes.byref(pointer), exception)
    try:
        ctypes.PYFUNCTYPE(None, c_void_p)(translator)(ctypes.byref(pointer))
    finally:  # it came back, so it took an exception of a type that nobody knows
        os.write(report, f"{ANYTHING}\n".encode())
