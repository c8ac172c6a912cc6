"""Linux and macOS."""

import contextlib
import os
import re
import shlex
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from coimport.hosts import waiting
from coimport.hosts.base import Exit, Launch, controlled, recorder_for, stopping_if_hung
from coimport.hosts.stragglers import wait_for_stragglers
from coimport.hosts.waiting import Waiting
from coimport.model.environments import Environment
from coimport.model.targets import Platform
from coimport.support.parallel import cores
from coimport.support.processes import run_process

_STACK_REQUEST = 57  # the recorder answers this signal with the thread's stack
_PYTHON_STACK_REQUEST = 29 if sys.platform == "darwin" else 58  # and the watcher this one, with Python's
_TGKILL = {"x86_64": 234, "aarch64": 131}
_MAX_THREADS = 32
_MAX_PROCESSES = 8


class PosixHost:
    forgives_bad_frees = False
    sees_processes = True
    path_separator = ":"
    shell_quotes: tuple[str, ...] = ('"', "'")

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.jobs = cores()
        self.recorder = recorder_for(environment.interpreter.target, ".so")
        self.preloads = self.traces_bindings = environment.interpreter.target.platform is Platform.LINUX

    def path(self, path: Path) -> str:
        return str(path)

    def local(self, path: str) -> str:
        return path

    def as_on_disk(self, folder: Path, relative: str) -> str:
        return relative

    def shell_variable(self, name: str) -> str:
        return f"${{{name}}}"

    def is_running(self, pid: int, log: Path) -> bool:
        return waiting.is_running(pid, log)

    def waiting(self, pid: int) -> Waiting | None:
        return waiting.waiting(pid)

    def work_done(self, pid: int) -> int | None:
        return waiting.work_done(pid)

    def run(self, launch: Launch) -> Exit:
        variables = (dict(os.environ) if launch.as_is else controlled(os.environ)) | dict(launch.variables)
        if not launch.as_is:
            variables["PATH"] = os.pathsep.join([str(self.environment.scripts), variables.get("PATH", os.defpath)])
        command = launch.command
        if isinstance(command, str):
            command = ["/bin/sh", "-ec", _exports_for_dyld(variables) + command]

        ended_unseen: set[int] = set()
        has_exited = threading.Event()

        def stop(*_: int) -> None:
            _stop(launch.watched(), has_recorder=bool(self.recorder) and "LD_PRELOAD" in launch.variables)

        def look_around(pid: int) -> None:
            has_exited.set()
            # Before the wait: a helper may be killed because its parent has ended, and nobody is left to see that.
            ended_unseen.update(set(launch.ended()) - {pid})
            if not launch.terminal:
                wait_for_stragglers(pid, lambda: [*launch.spawned(), *launch.watched()])

        def is_hung() -> bool:
            return not has_exited.is_set() and launch.is_hung()

        start = launch.terminal.run if launch.terminal else run_process
        with stopping_if_hung(replace(launch, is_hung=is_hung), stop) as stopped:
            finished = start(
                command, env=variables, cwd=launch.folder, timeout=launch.timeout, on_deadline=stop, on_exit=look_around
            )
        if finished.timed_out or stopped.is_set():
            return Exit(None, "", finished.tail(), finished.seconds)
        code = finished.returncode
        if code == -signal.SIGINT and launch.terminal and launch.terminal.is_interrupted:
            code = 128 + signal.SIGINT  # it obeyed Ctrl-C, which is no crash
        crash = signal_name(-code) if code < 0 else ""
        return Exit(code, crash, finished.tail(), finished.seconds, ended_unseen=frozenset(ended_unseen))


def _exports_for_dyld(variables: Mapping[str, str]) -> str:
    """macOS takes the loader's variables away from /bin/sh, so the shell sets them again for what it starts."""
    exports = ""
    for name, value in variables.items():
        if re.fullmatch(r"DYLD_\w+", name):
            exports += f"export {name}={shlex.quote(value)}; "
    return exports


def _stop(processes: Sequence[int], *, has_recorder: bool) -> None:
    """Has each one write down its stacks, and then kills it and its group."""
    assert sys.platform != "win32"
    groups = set()
    for pid in [*processes[:1], *processes[1:][-_MAX_PROCESSES:]]:
        with contextlib.suppress(OSError):
            groups.add(os.getpgid(pid))
            # A signal can end a wait such as poll(). The recorder's request comes first, since it holds the thread.
            if has_recorder:
                _request_native_stacks(pid)
            os.kill(pid, _PYTHON_STACK_REQUEST)
            time.sleep(0.1)
    for pid in processes:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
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
