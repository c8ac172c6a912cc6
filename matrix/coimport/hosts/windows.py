"""Windows. A supervisor script starts each process, so that the same code runs natively and inside Wine."""

import ast
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.hosts.base import Exit, Launch, controlled, stopping_if_hung
from coimport.model.environments import Environment
from coimport.model.scenarios import Frame, Stack
from coimport.support.parallel import cores
from coimport.support.processes import Finished, run_process

SUPERVISOR = Path(__file__).with_name("standalone") / "supervisor.py"
SUPERVISOR_GRACE = 60.0

_UNQUOTED_AND = re.compile(r'&&(?=(?:[^"]*"[^"]*")*[^"]*$)')
_STATUS_NAMES = {
    0x80000003: "breakpoint",
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "integer division by zero",
    0xC0000096: "privileged instruction",
    0xC00000FD: "stack overflow",
    0xC0000135: "DLL not found",
    0xC0000139: "entry point not found",
    0xC0000142: "DLL initialization failed",
    0xC0000374: "heap corruption",
    0xC0000409: "abort or fail-fast",
    0xE06D7363: "unhandled C++ exception",
    0x20474343: "unhandled C++ exception",
}


def status_name(code: int) -> str:
    """Empty for an ordinary exit code, such as 1 or -1."""
    if code in _STATUS_NAMES:
        return f"{_STATUS_NAMES[code]} (0x{code:08X})"
    return f"exception 0x{code:08X}" if code >> 28 in (0x8, 0xC, 0xE) else ""


def _command_line(command: Sequence[str] | str) -> str:
    if not isinstance(command, str):
        return subprocess.list2cmdline(command)
    # cmd would stop at the first line's end, and Wine 8's goes on after a failure before `&&`.
    parts = [part for line in command.splitlines() for part in _UNQUOTED_AND.split(line) if part.strip()]
    line = "& (if errorlevel 1 exit 1) & (if not errorlevel 0 exit 1) & ".join(parts)
    return f'cmd.exe /d /s /c "{line}"'


class WindowsHost:
    forgives_bad_frees = False
    added_lines: re.Pattern[bytes] | None = None  # to a process's output, by the host
    logged: re.Pattern[bytes] | None = None  # those of them that matter

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.jobs = cores()

    def path(self, path: Path) -> str:
        return str(path)

    def local(self, path: str) -> str:
        return path.removeprefix("\\\\?\\").replace("\\", "/")

    def run(self, launch: Launch) -> Exit:
        return self.supervise(launch)[0]

    def supervisor(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        """The command line that starts it, and its variables."""
        variables = dict(os.environ) if launch.as_is else controlled(os.environ)
        return [sys.executable, "-I", "-S", str(SUPERVISOR)], variables

    def start_supervisor(self, launch: Launch, request: Path, stop: Callable[[], None]) -> Finished:
        words, variables = self.supervisor(launch)
        command, timeout = [*words, self.path(request)], launch.timeout and launch.timeout + SUPERVISOR_GRACE
        if launch.terminal:
            return launch.terminal.run(
                command, env=variables, cwd=None, timeout=timeout, on_deadline=stop, hidden=self.added_lines
            )
        return run_process(command, env=variables, timeout=timeout, watch=self.logged)

    def supervise(self, launch: Launch) -> tuple[Exit, Finished]:
        home = self.environment.interpreter.executable.parent
        with tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as scratch:
            request, answer, stop_file = (Path(scratch, name) for name in ("request", "answer", "stop"))
            fields = {
                "command": _command_line(launch.command),
                "variables": dict(launch.variables),
                # A conda Python keeps the DLLs of its own standard library in Library\bin.
                "path": [
                    *([] if launch.as_is else [self.path(self.environment.scripts)]),
                    self.path(home / "Library" / "bin"),
                ],
                "folder": self.path(launch.folder),
                "timeout": launch.timeout,
                "answer": self.path(answer),
                "stop": self.path(stop_file),
            }
            request.write_text(ascii(fields), "ascii")

            def stop() -> None:
                stop_file.touch()
                deadline = time.monotonic() + SUPERVISOR_GRACE
                while stop_file.exists() and not answer.exists() and time.monotonic() < deadline:
                    time.sleep(0.1)

            with stopping_if_hung(launch, stop):
                finished = self.start_supervisor(launch, request, stop)
            try:
                ended = ast.literal_eval(answer.read_text("ascii"))
            except (OSError, ValueError, SyntaxError) as error:
                hint = "Run `coimport doctor`, and try again."
                raise IncompleteError("a Windows process could not be supervised", hint, finished.tail()) from error
        stacks = tuple(
            Stack(tuple(Frame(library, offset=offset) for library, offset in frames), is_main=index == 0)
            for index, frames in enumerate(ended["stacks"])
        )
        exit = Exit(ended["code"], output=finished.tail(), seconds=finished.seconds, stacks=stacks)
        return replace(exit, crash=status_name(exit.code or 0)), finished
