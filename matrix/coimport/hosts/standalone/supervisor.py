"""Runs one command in a job object, on Windows or inside Wine: `python supervisor.py REQUEST`.

Writes the full 32-bit exit code, or at the deadline each thread's stack, and the exit code of each descendant.
The job dies with this process, unless it is the user's own run and has ended by itself.
Each import is slow under Wine, so it does without json and subprocess.
"""

from __future__ import annotations

import _thread
import ctypes
import os
import struct
import sys
import time
from ctypes import byref, c_size_t, c_ulong, c_ulonglong, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_ERROR_DIALOGS = 0x0001 | 0x0002 | 0x8000
KILL_ON_JOB_CLOSE, DIE_ON_UNHANDLED_EXCEPTION, BREAKAWAY_OK = 0x2000, 0x0400, 0x0800
JOB_PROCESS_LIST, JOB_COMPLETION_PORT, JOB_EXTENDED_LIMITS = 3, 7, 9
NEW_PROCESS, STILL_ACTIVE, FOR_EVER = 6, 259, -1
ALL_ACCESS, MAY_QUERY = 0x1FFFFF, 0x1000
USE_STANDARD_HANDLES = 0x100
SECONDS_FOR_STRAGGLERS = 2.0
IS_64_BIT = ctypes.sizeof(c_void_p) == 8
CONTEXT_SIZE, CONTEXT_FLAGS_AT, CONTEXT_FULL = 1232, 0x30, 0x10000B
RSP_AT, RBP_AT, RIP_AT = 0x98, 0xA0, 0xF8
MACHINE_AMD64, FLAT_ADDRESS = 0x8664, 3

kernel32 = ctypes.CDLL("kernel32")
for returns_handle in ("CreateJobObjectW", "OpenProcess", "OpenThread", "CreateToolhelp32Snapshot", "GetStdHandle"):
    getattr(kernel32, returns_handle).restype = c_void_p
kernel32.CreateIoCompletionPort.restype = c_void_p


class StartupInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_ulong),
        ("names", c_void_p * 3),
        ("window", c_ulong * 7),
        ("flags", c_ulong),
        ("show", c_ulong),
        ("reserved", c_void_p),
        ("handles", c_void_p * 3),
    )


class ProcessInformation(ctypes.Structure):
    _fields_ = (("process", c_void_p), ("thread", c_void_p), ("pid", c_ulong), ("thread_id", c_ulong))


class ProcessList(ctypes.Structure):
    _fields_ = (("assigned", c_ulong), ("count", c_ulong), ("pids", c_size_t * 256))


def enter_jobs() -> c_void_p:
    """Returns the job that holds every descendant. Inside another, such as a CI runner's, it is nested.

    A program that asks to leave its job must be let, or its CreateProcess fails. And the children of a virtual
    environment's Python leave unasked. Each goes up as far as the first job that forbids it, so there are two.
    """
    outer = enter_job(KILL_ON_JOB_CLOSE | DIE_ON_UNHANDLED_EXCEPTION)
    enter_job(BREAKAWAY_OK | DIE_ON_UNHANDLED_EXCEPTION)
    return outer


def enter_job(flags: int) -> c_void_p:
    """Joining it before the child starts leaves no moment in which a grandchild could escape."""
    job = c_void_p(kernel32.CreateJobObjectW(None, None))
    if not (limit_job(job, flags) and kernel32.AssignProcessToJobObject(job, c_void_p(-1))):
        raise OSError("cannot make a job object")
    return job


def limit_job(job: c_void_p, flags: int) -> bool:
    limits = ctypes.create_string_buffer(144 if IS_64_BIT else 112)  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
    struct.pack_into("I", limits, 16, flags)
    return bool(kernel32.SetInformationJobObject(job, JOB_EXTENDED_LIMITS, limits, len(limits)))


def processes_in(job: c_void_p) -> list[int]:
    listing = ProcessList()
    kernel32.QueryInformationJobObject(job, JOB_PROCESS_LIST, byref(listing), ctypes.sizeof(listing), None)
    return [pid for pid in listing.pids[: listing.count] if pid != os.getpid()]


class Descendants:
    """Holds a handle to each new process of a job. A fail-fast runs no handler, so only its exit code tells of it."""

    def __init__(self, job: c_void_p) -> None:
        self.handles: dict[int, c_void_p] = {}
        self.port = c_void_p(kernel32.CreateIoCompletionPort(c_void_p(-1), None, None, 1))
        key_and_port = (c_void_p * 2)(None, self.port)
        if not kernel32.SetInformationJobObject(job, JOB_COMPLETION_PORT, key_and_port, ctypes.sizeof(key_and_port)):
            raise OSError("cannot follow the processes of a job object")
        _thread.start_new_thread(self.listen, ())

    def listen(self) -> None:
        message, key, pid = c_ulong(), c_size_t(), c_size_t()
        while kernel32.GetQueuedCompletionStatus(self.port, byref(message), byref(key), byref(pid), FOR_EVER):
            if message.value == NEW_PROCESS and (handle := kernel32.OpenProcess(MAY_QUERY, False, pid.value)):
                self.handles[pid.value] = c_void_p(handle)

    def failures(self) -> dict[int, int]:
        """Maps the id of each that has ended to its exit code, unless that is 0."""
        codes, code = {}, c_ulong()
        for pid, handle in self.handles.copy().items():
            if kernel32.GetExitCodeProcess(handle, byref(code)) and code.value not in (0, STILL_ACTIVE):
                codes[pid] = code.value
        return codes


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


def find_program(name: str, folder: str) -> str:
    """Looks where a shell would. Left to itself, CreateProcessW looks beside this Python before it reads PATH."""
    suffixes = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    if name.lower().endswith(tuple(filter(None, suffixes))):
        suffixes = [""]
    places = [folder]
    if not os.path.dirname(name):
        places += [place.strip('"') for place in os.environ["PATH"].split(";") if place]
    for place in places:
        for suffix in suffixes:
            path = os.path.abspath(os.path.join(folder, place, name + suffix))
            if os.path.lexists(path) and not os.path.isdir(path):  # the Store's python.exe is a kind of link
                return path
    raise OSError(f"there is no program {name}")


def command_line(request: dict[str, Any]) -> tuple[str, str]:
    """Returns the program to start, and its whole command line."""
    shell = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
    lines = request["shell_lines"]
    if not lines:
        program = find_program(request["program"], request["folder"])
        if not program.lower().endswith((".bat", ".cmd")):
            return program, f'"{program}" {request["arguments"]}'
        lines = f'"{program}" {request["arguments_for_shell"]}'
    return shell, f'"{shell}" /d /s /c "{lines}"'


def start(request: dict[str, Any]) -> ProcessInformation:
    startup, started = StartupInfo(size=ctypes.sizeof(StartupInfo), flags=USE_STANDARD_HANDLES), ProcessInformation()
    startup.handles[:] = [kernel32.GetStdHandle(which) for which in (-10, -11, -12)]
    program, text = command_line(request)
    line, folder = ctypes.create_unicode_buffer(text), request["folder"]
    if not kernel32.CreateProcessW(program, line, None, None, True, 0, None, folder, byref(startup), byref(started)):
        raise OSError(f"cannot start {program}")
    return started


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


def wait_for_stragglers(job: c_void_p) -> None:
    """A Python that the program left running may yet crash."""
    deadline = time.monotonic() + SECONDS_FOR_STRAGGLERS
    while any(map(is_live_python, processes_in(job))) and time.monotonic() < deadline:
        time.sleep(0.01)


def is_live_python(pid: int) -> bool:
    """Goes by the program's name, since one that is just starting has not loaded Python's DLL."""
    process, code = c_void_p(kernel32.OpenProcess(MAY_QUERY, False, pid)), c_ulong()
    path, size = ctypes.create_unicode_buffer(1024), c_ulong(1024)
    kernel32.QueryFullProcessImageNameW(process, 0, path, byref(size))
    kernel32.GetExitCodeProcess(process, byref(code))
    kernel32.CloseHandle(process)
    return code.value == STILL_ACTIVE and os.path.basename(path.value).lower().startswith("python")


def main(request: dict[str, Any]) -> None:
    kernel32.SetErrorMode(NO_ERROR_DIALOGS)  # inherited
    job = enter_jobs()
    descendants = Descendants(job)
    os.environ.update(request["variables"], PATH=os.pathsep.join([*request["path"], os.environ.get("PATH", "")]))
    started = start(request)
    child, code = c_void_p(started.process), c_ulong()
    if ends_in_time(child, request):
        kernel32.GetExitCodeProcess(child, byref(code))
        answer: dict[str, object] = {"code": code.value, "stacks": []}
        if request["is_own_run"]:
            limit_job(job, BREAKAWAY_OK)
        if request["waits_for_stragglers"]:
            wait_for_stragglers(job)
    else:
        pid = first_python(job) or started.pid
        answer = {"code": None, "stacks": stacks_of(pid) if "AMD64" in sys.version else []}
    answer["failures"] = descendants.failures()
    with open(request["answer"] + ".part", "wb") as file:
        file.write(ascii(answer).encode())
    os.replace(file.name, request["answer"])


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as request_file:
        main(eval(request_file.read(), {}))  # written by coimport
