"""Runs one command in a job object, on Windows or inside Wine: `python supervisor.py REQUEST`.

Writes the full 32-bit exit code, or at the deadline each thread's stack. The job dies with this process.
Each import is slow under Wine, so it does without json and subprocess.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import time
from ctypes import byref, c_ulong, c_ulonglong, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_ERROR_DIALOGS = 0x0001 | 0x0002 | 0x8000
KILL_ON_JOB_CLOSE, DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x0400
JOB_PROCESS_LIST, JOB_EXTENDED_LIMITS = 3, 9
ALL_ACCESS = 0x1FFFFF
STARTUP_INFO_SIZE, USE_STANDARD_HANDLES = 104, 0x100
CONTEXT_SIZE, CONTEXT_FLAGS_AT, CONTEXT_FULL = 1232, 0x30, 0x10000B
RSP_AT, RBP_AT, RIP_AT = 0x98, 0xA0, 0xF8
MACHINE_AMD64, FLAT_ADDRESS = 0x8664, 3

kernel32 = ctypes.CDLL("kernel32")
for returns_handle in ("CreateJobObjectW", "OpenProcess", "OpenThread", "CreateToolhelp32Snapshot", "GetStdHandle"):
    getattr(kernel32, returns_handle).restype = c_void_p


def enter_job() -> c_void_p:
    """Joining it before the child starts leaves no moment in which a grandchild could escape."""
    job = c_void_p(kernel32.CreateJobObjectW(None, None))
    limits = ctypes.create_string_buffer(144)
    struct.pack_into("I", limits, 16, KILL_ON_JOB_CLOSE | DIE_ON_UNHANDLED_EXCEPTION)
    limited = kernel32.SetInformationJobObject(job, JOB_EXTENDED_LIMITS, limits, len(limits))
    if not (limited and kernel32.AssignProcessToJobObject(job, c_void_p(-1))):
        raise OSError("cannot make a job object")
    return job


def processes_in(job: c_void_p) -> list[int]:
    listing = (c_ulonglong * 257)()
    kernel32.QueryInformationJobObject(job, JOB_PROCESS_LIST, listing, ctypes.sizeof(listing), None)
    return [pid for pid in listing[1 : 1 + (listing[0] >> 32)] if pid != os.getpid()]


def threads_of(pid: int) -> list[int]:
    snapshot = c_void_p(kernel32.CreateToolhelp32Snapshot(0x4, 0))
    entry = (c_ulong * 7)(28)  # size, unused, thread, process, ...
    threads = []
    more = kernel32.Thread32First(snapshot, entry)
    while more:
        if entry[3] == pid:
            threads.append(entry[2])
        more = kernel32.Thread32Next(snapshot, entry)
    return threads


def stacks_of(pid: int) -> list[list[tuple[str, int]]]:
    dbghelp = ctypes.CDLL("dbghelp")
    dbghelp.SymGetModuleBase64.restype = c_ulonglong
    process = c_void_p(kernel32.OpenProcess(ALL_ACCESS, False, pid))
    dbghelp.SymSetOptions(0x4)  # load no symbols until asked
    dbghelp.SymInitialize(process, None, True)
    return [stack_of(dbghelp, process, thread) for thread in threads_of(pid)[:32]]


def stack_of(dbghelp: Any, process: c_void_p, thread_id: int) -> list[tuple[str, int]]:
    thread = c_void_p(kernel32.OpenThread(ALL_ACCESS, False, thread_id))
    memory = ctypes.create_string_buffer(CONTEXT_SIZE + 16)
    start = -ctypes.addressof(memory) % 16
    context = byref(memory, start)
    struct.pack_into("I", memory, start + CONTEXT_FLAGS_AT, CONTEXT_FULL)
    if kernel32.SuspendThread(thread) < 0 or not kernel32.GetThreadContext(thread, context):
        return []
    frame = ctypes.create_string_buffer(512)  # STACKFRAME64
    for field, register in ((0, RIP_AT), (32, RBP_AT), (48, RSP_AT)):
        struct.pack_into("QHI", frame, field, *struct.unpack_from("Q", memory, start + register), 0, FLAT_ADDRESS)
    helpers = (None, dbghelp.SymFunctionTableAccess64, dbghelp.SymGetModuleBase64, None)
    frames: list[tuple[str, int]] = []
    for _ in range(64):
        if not dbghelp.StackWalk64(MACHINE_AMD64, process, thread, frame, context, *helpers):
            break
        (address,) = struct.unpack_from("Q", frame)
        base, path = dbghelp.SymGetModuleBase64(process, c_ulonglong(address)), ctypes.create_unicode_buffer(1024)
        if base and kernel32.K32GetModuleFileNameExW(process, c_void_p(base), path, len(path)):
            frames.append((path.value, address - base))
    return frames


def start(command: str, folder: str) -> tuple[c_void_p, int]:
    """The child's handle and id."""
    startup, started = ctypes.create_string_buffer(STARTUP_INFO_SIZE), (c_void_p * 3)()
    handles = [kernel32.GetStdHandle(which) or 0 for which in (-10, -11, -12)]
    struct.pack_into("I56xI16x3Q", startup, 0, STARTUP_INFO_SIZE, USE_STANDARD_HANDLES, *handles)
    line = ctypes.create_unicode_buffer(command)
    if not kernel32.CreateProcessW(None, line, None, None, True, 0, None, folder, startup, started):
        raise OSError(f"cannot start {command}")
    return c_void_p(started[0]), (started[2] or 0) & 0xFFFFFFFF


def ends_in_time(child: c_void_p, request: dict[str, Any]) -> bool:
    started = time.monotonic()
    while kernel32.WaitForSingleObject(child, 200):
        if os.path.exists(request["stop"]) or time.monotonic() - started > (request["timeout"] or float("inf")):
            return False
    return True


def first_python(job: c_void_p) -> int:
    """The first that is an interpreter. A shell, or a virtual environment's launcher, has not loaded Python's DLL."""
    for pid in processes_in(job):
        process, modules, size = c_void_p(kernel32.OpenProcess(ALL_ACCESS, False, pid)), (c_void_p * 64)(), c_ulong()
        kernel32.K32EnumProcessModules(process, modules, ctypes.sizeof(modules), byref(size))
        name = ctypes.create_unicode_buffer(260)
        for module in filter(None, modules):
            kernel32.K32GetModuleBaseNameW(process, c_void_p(module), name, len(name))
            if name.value.lower().startswith("python3") and name.value.lower().endswith(".dll"):
                return pid
    return 0


def main(request: dict[str, Any]) -> None:
    kernel32.SetErrorMode(NO_ERROR_DIALOGS)  # inherited
    job = enter_job()
    os.environ.update(request["variables"], PATH=os.pathsep.join([*request["path"], os.environ.get("PATH", "")]))
    child, pid = start(request["command"], request["folder"])
    code = c_ulong()
    if ends_in_time(child, request):
        kernel32.GetExitCodeProcess(child, byref(code))
        answer: dict[str, object] = {"code": code.value, "stacks": []}
    else:
        pid = first_python(job) or pid
        answer = {"code": None, "stacks": stacks_of(pid) if "AMD64" in sys.version else []}
    with open(request["answer"] + ".part", "wb") as file:
        file.write(ascii(answer).encode())
    os.replace(file.name, request["answer"])


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as request_file:
        main(eval(request_file.read(), {}))  # written by coimport
