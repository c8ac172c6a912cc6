"""Linux and macOS."""

import contextlib
import os
import signal
import time
from pathlib import Path

from coimport.hosts.base import Exit, Launch, controlled
from coimport.model.environments import Environment
from coimport.support.processes import run_process

_STACK_REQUEST = 57  # the recorder answers this signal with the thread's stack
_TGKILL = {"x86_64": 234, "aarch64": 131}
_MAX_THREADS = 32


class PosixHost:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def path(self, path: Path) -> str:
        return str(path)

    def local(self, path: str) -> str:
        return path

    def run(self, launch: Launch) -> Exit:
        variables = controlled(os.environ) | dict(launch.variables)
        variables["PATH"] = os.pathsep.join([str(self.environment.scripts), variables.get("PATH", os.defpath)])
        finished = run_process(
            ["/bin/sh", "-ec", launch.command] if isinstance(launch.command, str) else launch.command,
            env=variables,
            cwd=launch.folder,
            timeout=launch.timeout,
            on_deadline=self._request_stacks if "LD_PRELOAD" in launch.variables else None,
        )
        code = None if finished.timed_out else finished.returncode
        return Exit(code, signal_name(-code) if code and code < 0 else "", finished.tail(), finished.seconds)

    def _request_stacks(self, pid: int) -> None:
        import ctypes

        with contextlib.suppress(OSError):
            for thread in sorted(map(int, os.listdir(f"/proc/{pid}/task")))[:_MAX_THREADS]:
                ctypes.CDLL(None).syscall(
                    _TGKILL[self.environment.interpreter.target.arch], pid, thread, _STACK_REQUEST
                )
                time.sleep(0.4 if thread == pid else 0.05)  # one at a time, so that their lines do not mix


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
