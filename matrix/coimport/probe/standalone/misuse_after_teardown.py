"""An exercise that writes to a freed block at exit, and needs no compiler. Only the teardown guard makes it fail."""

import ctypes
import os
import shutil
import tempfile
from ctypes import c_void_p

BLOCK_SIZE, INSIDE = 64, 32  # the heap's own notes are at the start of a free block


def arrange_on_linux() -> None:
    libc = ctypes.CDLL(None)
    libc.malloc.restype = c_void_p
    block = libc.malloc(BLOCK_SIZE)
    libc["__cxa_atexit"](libc.time, c_void_p(block + INSIDE), None)  # runs second, and stores the time there
    libc["__cxa_atexit"](libc.free, c_void_p(block), None)


def arrange_on_windows() -> None:
    """Use two copies of the recorder as the libraries, since Windows runs destructors only as it detaches a DLL."""
    runtime, system = ctypes.CDLL("ucrtbase"), ctypes.CDLL("kernel32")
    runtime.malloc.restype = system.GetModuleHandleW.restype = c_void_p
    block = runtime.malloc(BLOCK_SIZE)
    recorder = ctypes.create_unicode_buffer(1024)
    system.GetModuleFileNameW(c_void_p(system.GetModuleHandleW("windows-x86_64.dll")), recorder, len(recorder))
    folder = tempfile.mkdtemp(dir=os.getcwd())
    user = ctypes.CDLL(shutil.copyfile(recorder.value, os.path.join(folder, "user.dll")))
    plugin = ctypes.CDLL(shutil.copyfile(recorder.value, os.path.join(folder, "plugin.dll")))
    user.coimport_at_detach(runtime._time64, c_void_p(block + INSIDE))
    plugin.coimport_at_detach(runtime.free, c_void_p(block))


if __name__ == "__main__":
    if os.name == "nt":
        arrange_on_windows()
    else:
        arrange_on_linux()
