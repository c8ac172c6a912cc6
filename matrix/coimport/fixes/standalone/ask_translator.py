"""Quoted in a bug report, from the next line on, where no call is known that throws the mistranslated exception."""

import builtins
import contextlib
import ctypes
import os
from ctypes import c_void_p, py_object


def ask_translators(internals_id: str, library: str, thrown: str, expected: type) -> None:
    """Hand a standard C++ exception to the translators of a library, as pybind11 does when another module throws."""

    def call(name: str, *arguments: object, home: ctypes.CDLL = ctypes.pythonapi) -> c_void_p:
        function = home[name]
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def peek(address: int) -> int:
        with contextlib.suppress(OSError, OverflowError):
            return int.from_bytes(os.pread(memory, 8, address), "little")
        return 0

    state = ctypes.cast(call("PyInterpreterState_GetDict", call("PyInterpreterState_Main")), py_object).value
    capsule = py_object({**vars(builtins), **state}.get(internals_id))
    if capsule.value is None:
        return
    memory = os.open("/proc/self/mem", os.O_RDONLY)
    internals = peek(call("PyCapsule_GetPointer", capsule, call("PyCapsule_GetName", capsule)).value or 0)
    with open("/proc/self/maps") as maps:
        code = [line.strip() for line in maps if " r-xp " in line]
    spans = [line.split()[0].split("-") for line in code if os.path.basename(line) == library]
    translators = []
    for index in range(96):  # the place of the list differs between versions of pybind11
        node = peek(internals + 8 * index)
        for _ in range(200):
            if any(int(start, 16) <= peek(node + 8) < int(end, 16) for start, end in spans):
                translators.append(peek(node + 8))
            node = peek(node)

    cxx, pointer = ctypes.CDLL("libstdc++.so.6"), c_void_p()
    mangled = f"St{len(thrown) - 5}{thrown[5:]}"
    error = call("__cxa_allocate_exception", 64, home=cxx)
    call(f"_ZN{mangled}C1EPKc", error, f"a {thrown}".encode(), home=cxx)
    call("__cxa_init_primary_exception", error, cxx[f"_ZTI{mangled}"], None, home=cxx)
    call("_ZNSt15__exception_ptr13exception_ptrC1EPv", ctypes.byref(pointer), error, home=cxx)
    for translator in translators:
        if os.fork() == 0:  # a translator declines by throwing, which ends the process
            try:
                ctypes.PYFUNCTYPE(None, c_void_p)(translator)(ctypes.byref(pointer))
            except Exception as raised:
                if not isinstance(raised, expected):
                    print(f"{thrown} arrives as {type(raised).__name__}, not {expected.__name__}", flush=True)
                    os._exit(1)
            os._exit(0)
        assert os.wait()[1] != 1 << 8, f"{library} translates the {thrown} of other modules"
