"""What the probe can see of its own process, on Linux, macOS and Windows."""

from __future__ import annotations

import builtins
import ctypes
import os
import sys
from ctypes import c_char_p, c_int, c_size_t, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WINDOWS, MACOS = os.name == "nt", sys.platform.startswith("darwin")
WORD = ctypes.sizeof(c_void_p)
SIGABRT_ON_WINDOWS = 22


def shared_state() -> dict[str, object]:
    """Settings that one library can change for all the others."""
    smallest, nudge = sys.float_info.min, sys.float_info.epsilon * 0.75
    return {
        "flush-to-zero": smallest / 2 == 0,
        "rounding-mode": (1.0 + nudge > 1.0, -1.0 - nudge < -1.0),
        "dlopen-flags": getattr(sys, "getdlopenflags", int)(),
    }


def function(library: Any, name: str, result: Any, *arguments: Any) -> Any:
    """A private prototype. The attributes of `ctypes.pythonapi` are shared with the packages."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, library))


def is_binding_key(key: object) -> bool:
    prefixes = ("__pybind11_internals_", "__nb_internals_")
    return isinstance(key, str) and key.startswith(prefixes) and "_call_once_storage_" not in key


class ProcessView:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.system = ctypes.CDLL("kernel32" if WINDOWS else None)
        self.recorder = ctypes.CDLL(request["recorder"]) if request["recorder"] else None
        self.abort_watched: set[str] = set()
        if self.recorder:
            self.recorder.coimport_start(request["log"] if WINDOWS else os.fsencode(request["log"]))
            function(ctypes.pythonapi, "Py_AtExit", c_int, c_void_p)(self.recorder.coimport_finalized)
            self.watch_new_libraries()

    def call(self, name: str) -> None:
        """Each recorder has only the hooks that its system needs."""
        hook = getattr(self.recorder, f"coimport_{name}", None)
        if hook:
            hook()

    def watch_new_libraries(self) -> None:
        if not (WINDOWS and self.recorder):
            return
        if self.request["wine"]:
            self.call("watch_frees")
        for runtime in {"ucrtbase.dll", "msvcrt.dll"} - self.abort_watched:
            if function(self.system, "GetModuleHandleA", c_void_p, c_char_p)(runtime.encode()):
                self.abort_watched.add(runtime)
                handle = function(ctypes.CDLL(runtime), "signal", c_void_p, c_int, c_void_p)
                handle(SIGABRT_ON_WINDOWS, self.recorder.coimport_aborting)

    def mark_end_of_finalization(self) -> None:
        """Without a recorder, the first exit handler to run deletes a file, and so marks the start of unload."""
        if not self.recorder and not WINDOWS:
            path = function(self.system, "strdup", c_void_p, c_char_p)(os.fsencode(self.request["sentinel"]))
            function(self.system, "__cxa_atexit", c_int, c_void_p, c_void_p, c_void_p)(self.system.unlink, path, None)

    def terminate(self, code: int) -> None:
        if WINDOWS:  # there os._exit still detaches every DLL
            function(self.system, "TerminateProcess", c_int, c_void_p, c_int)(-1, code)
        os._exit(code)

    def open_library(self, path: str, shared: bool) -> int:
        return ctypes.CDLL(path, ctypes.RTLD_GLOBAL if shared else ctypes.RTLD_LOCAL)._handle

    def close_library(self, handle: int) -> None:
        self.call("watch_detach")
        function(self.system, "FreeLibrary" if WINDOWS else "dlclose", c_int, c_void_p)(handle)

    def libraries(self) -> list[str]:
        """Paths, in load order."""
        if WINDOWS:
            modules, size = (c_void_p * 8192)(), ctypes.c_ulong()
            listed = function(self.system, "K32EnumProcessModules", c_int, c_void_p, c_void_p, c_int, c_void_p)
            listed(-1, modules, ctypes.sizeof(modules), ctypes.byref(size))
            return [self._module_path(module or 0) for module in modules[: size.value // WORD]]
        if MACOS:
            name = function(self.system, "_dyld_get_image_name", c_char_p, c_int)
            return [os.fsdecode(name(index) or b"") for index in range(self.system._dyld_image_count())]
        # The program's handle is the head of the loader's list: address, name, dynamic section, next.
        names, link = [], self.system._handle
        while link:
            names.append(os.fsdecode(c_char_p.from_address(link + WORD).value or b""))
            link = c_void_p.from_address(link + 3 * WORD).value or 0
        return [name for name in names if name]

    def binding_ids(self) -> list[str]:
        return sorted(self._binding_state())

    def translators(self) -> list[str]:
        """The libraries in pybind11's lists of exception translators, first asked first.

        The layout of its internals differs by version, so this looks in them for a linked list of function addresses.
        """
        found: list[str] = []
        for key, capsule in self._binding_state().items():
            if key.startswith("__pybind11_internals_") and type(capsule).__name__ == "PyCapsule":
                name = function(ctypes.pythonapi, "PyCapsule_GetName", c_char_p, ctypes.py_object)(capsule)
                pointer = function(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
                internals = self._peek(pointer(capsule, name))
                lists = (self._function_list(self._peek(internals + WORD * index)) for index in range(96))
                found += next((libraries for libraries in lists if libraries), [])
        return found

    def _function_list(self, node: int) -> list[str]:
        libraries: list[str] = []
        while node and len(libraries) < 1000:
            library = self._code_library_at(self._peek(node + WORD))
            if not library:
                return []
            libraries.append(library)
            node = self._peek(node)
        return libraries

    def hide_binding_state(self) -> None:
        """Loaded modules keep their pointer to it. The next one finds none, and makes its own, as if isolated."""
        for holder in self._state_holders():
            for key in [key for key in holder if is_binding_key(key)]:
                holder[f"hidden {id(holder[key])}"] = holder[key]
                del holder[key]

    def _binding_state(self) -> dict[str, object]:
        return {key: holder[key] for holder in self._state_holders() for key in list(holder) if is_binding_key(key)}

    def _state_holders(self) -> list[dict[Any, object]]:
        current = "PyInterpreterState_Get" if sys.version_info >= (3, 9) else "PyInterpreterState_Main"
        interpreter = function(ctypes.pythonapi, current, c_void_p)()
        # Asking for a py_object would steal the borrowed reference, and crash the process at exit.
        address = function(ctypes.pythonapi, "PyInterpreterState_GetDict", c_void_p, c_void_p)(interpreter)
        return [vars(builtins), ctypes.cast(address, ctypes.py_object).value]

    def _module_path(self, module: int) -> str:
        path = ctypes.create_unicode_buffer(1024)
        function(self.system, "GetModuleFileNameW", c_int, c_void_p, c_void_p, c_int)(module, path, len(path))
        return path.value

    def _code_library_at(self, address: int) -> str:
        """Empty unless `address` is in a library's code. Type records, by contrast, start with a pointer."""
        if not self._library_at(address) or self._library_at(self._peek(address)):
            return ""
        return self._library_at(address)

    def _library_at(self, address: int) -> str:
        found = (c_void_p * 4)()
        if WINDOWS:
            function(self.system, "RtlPcToFileHeader", c_void_p, c_void_p, c_void_p)(address, found)
            return self._module_path(found[0]) if found[0] else ""
        known = function(self.system, "dladdr", c_int, c_void_p, c_void_p)(address, found)
        return os.fsdecode(ctypes.string_at(found[0])) if known and found[0] else ""

    def _peek(self, address: int) -> int:
        """The word at `address`, or 0 if it cannot be read. The kernel does the reading, so this cannot crash."""
        word = c_size_t()
        if WINDOWS:
            read = function(self.system, "ReadProcessMemory", c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_void_p)
            read(-1, address, ctypes.byref(word), WORD, None)
            return word.value
        reader, writer = os.pipe()
        try:
            copied = function(self.system, "write", ctypes.c_ssize_t, c_int, c_void_p, c_size_t)(writer, address, WORD)
            return int.from_bytes(os.read(reader, WORD), sys.byteorder) if copied == WORD else 0
        finally:
            os.close(reader)
            os.close(writer)
