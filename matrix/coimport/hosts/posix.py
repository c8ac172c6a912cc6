"""Linux and macOS."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from coimport.hosts.base import Exit, Launch, controlled, stopping_if_hung
from coimport.model.environments import Environment
from coimport.support.parallel import cores
from coimport.support.processes import run_process

_STACK_REQUEST = 57  # the recorder answers this signal with the thread's stack
_PYTHON_STACK_REQUEST = 29 if sys.platform == "darwin" else 58  # and the watcher this one, with Python's
_TGKILL = {"x86_64": 234, "aarch64": 131}
_MAX_THREADS = 32
_MAX_PROCESSES = 8


class PosixHost:
    forgives_bad_frees = False

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.jobs = cores()

    def path(self, path: Path) -> str:
        return str(path)

    def local(self, path: str) -> str:
        return path

    def run(self, launch: Launch) -> Exit:
        variables = (dict(os.environ) if launch.as_is else controlled(os.environ)) | dict(launch.variables)
        if not launch.as_is:
            variables["PATH"] = os.pathsep.join([str(self.environment.scripts), variables.get("PATH", os.defpath)])
        command = ["/bin/sh", "-ec", launch.command] if isinstance(launch.command, str) else launch.command

        def stop(*_: int) -> None:
            _stop(launch.watched(), has_recorder="LD_PRELOAD" in launch.variables)

        with stopping_if_hung(launch, stop) as stopped:
            if launch.terminal:
                finished = launch.terminal.run(
                    command, env=variables, cwd=launch.folder, timeout=launch.timeout, on_deadline=stop
                )
            else:
                finished = run_process(
                    command, env=variables, cwd=launch.folder, timeout=launch.timeout, on_deadline=stop
                )
        code = None if finished.timed_out or stopped.is_set() else finished.returncode
        return Exit(code, signal_name(-code) if code and code < 0 else "", finished.tail(), finished.seconds)


def _stop(processes: Sequence[int], *, has_recorder: bool) -> None:
    """Has each one write down its stacks, and then kills its group."""
    assert sys.platform != "win32"
    groups = set()
    for pid in [*processes[:1], *processes[1:][-_MAX_PROCESSES:]]:
        with contextlib.suppress(OSError):
            groups.add(os.getpgid(pid))
            os.kill(pid, _PYTHON_STACK_REQUEST)
            time.sleep(0.1)
            if has_recorder:
                _request_native_stacks(pid)
    for group in groups - {os.getpgrp()}:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)


def _request_native_stacks(pid: int) -> None:
    import ctypes
    import platform

    threads = sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda thread: thread != pid)
    for thread in threads[:_MAX_THREADS]:
        ctypes.CDLL(None).syscall(_TGKILL[platform.machine()], pid, thread, _STACK_REQUEST)
        time.sleep(0.4 if thread == pid else 0.05)  # one at a time, so that their lines do not mix


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
