"""What the watcher can see of its own process, on Linux, macOS and Windows."""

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
GENERIC_READ, OPEN_EXISTING, F_LOCK = 0x80000000, 3, 1
PROTOTYPES: dict[tuple[int, str], Any] = {}


def function(library: Any, name: str, result: Any, *arguments: Any) -> Any:
    """A private prototype. The attributes of `ctypes.pythonapi` are shared with the packages."""
    key = (library._handle, name)
    if key not in PROTOTYPES:
        PROTOTYPES[key] = ctypes.PYFUNCTYPE(result, *arguments)((name, library))
    return PROTOTYPES[key]


def is_binding_key(key: object) -> bool:
    prefixes = ("__pybind11_internals_", "__nb_internals_")
    return isinstance(key, str) and key.startswith(prefixes) and "_call_once_storage_" not in key


def open_recorder(path: str | None, system: Any) -> Any:
    if not path:
        return None
    if not WINDOWS and hasattr(system, "coimport_start"):  # it was preloaded
        return system
    try:
        return ctypes.CDLL(path)
    except OSError:  # a command may start a Python for another architecture or C library
        return None


class ProcessView:
    def __init__(self, request: dict[str, Any], log: str) -> None:
        self.request, self.log = request, log
        self.system = ctypes.CDLL("kernel32" if WINDOWS else None)
        self.recorder = open_recorder(request["recorder"], self.system)
        self.abort_watched: set[str] = set()
        if self.recorder:
            self.recorder.coimport_start(log if WINDOWS else os.fsencode(log))
            function(ctypes.pythonapi, "Py_AtExit", c_int, c_void_p)(self.recorder.coimport_finalized)
            self.watch_new_libraries()

    def continue_in(self, log: str) -> None:
        self.log = log
        if self.recorder:
            self.recorder.coimport_forked(os.fsencode(log))

    def call(self, name: str) -> None:
        """Each recorder has only the hooks that its system needs."""
        hook = getattr(self.recorder, f"coimport_{name}", None)
        if hook:
            hook()

    def watch_new_libraries(self) -> None:
        if not (WINDOWS and self.recorder):
            return
        if self.request["watch_frees"]:
            self.call("watch_frees")
        for runtime in {"ucrtbase.dll", "msvcrt.dll"} - self.abort_watched:
            if function(self.system, "GetModuleHandleA", c_void_p, c_char_p)(runtime.encode()):
                self.abort_watched.add(runtime)
                handle = function(ctypes.CDLL(runtime), "signal", c_void_p, c_int, c_void_p)
                handle(SIGABRT_ON_WINDOWS, self.recorder.coimport_aborting)

    def mark_end_of_finalization(self) -> bool:
        """Without a recorder, the first exit handler to run deletes a file, and so marks the start of unload."""
        if not self.recorder and not WINDOWS:
            open(self.log + ".alive", "wb").close()
            path = function(self.system, "strdup", c_void_p, c_char_p)(os.fsencode(self.log + ".alive"))
            function(self.system, "__cxa_atexit", c_int, c_void_p, c_void_p, c_void_p)(self.system.unlink, path, None)
            return True
        return False

    def terminate(self, code: int) -> None:
        if WINDOWS:  # there os._exit still detaches every DLL
            function(self.system, "TerminateProcess", c_int, c_void_p, c_int)(-1, code)
        os._exit(code)

    def lock_until_exit(self, path: str) -> None:
        """Wait until no other process holds this file. The system lets go of it when this process ends."""
        if WINDOWS:
            words = (ctypes.c_wchar_p, ctypes.c_ulong, c_int, c_void_p, c_int, c_int, c_void_p)
            create = function(self.system, "CreateFileW", ctypes.c_ssize_t, *words)
            while create(path, GENERIC_READ, 0, None, OPEN_EXISTING, 0, None) == -1 and os.path.exists(path):
                self.system.Sleep(5)
        else:  # unlike flock, this lock does not pass to a forked child
            self.system.lockf(os.open(path, os.O_WRONLY), F_LOCK, ctypes.c_long(0))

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
        return sorted(self.binding_state())

    def binding_state(self) -> dict[str, object]:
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

    def library_at(self, address: int) -> str:
        found = (c_void_p * 4)()
        if WINDOWS:
            function(self.system, "RtlPcToFileHeader", c_void_p, c_void_p, c_void_p)(address, found)
            return self._module_path(found[0]) if found[0] else ""
        known = function(self.system, "dladdr", c_int, c_void_p, c_void_p)(address, found)
        return os.fsdecode(ctypes.string_at(found[0])) if known and found[0] else ""

    def peek(self, address: int) -> int:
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
