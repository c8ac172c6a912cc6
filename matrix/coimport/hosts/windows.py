"""Windows. A supervisor script starts each process, so that the same code runs natively and inside Wine."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.hosts.base import Exit, Launch, controlled, recorder_for, stopping_if_hung
from coimport.hosts.waiting import Waiting
from coimport.model.attempts import Frame, Stack
from coimport.model.environments import Environment
from coimport.support.parallel import cores
from coimport.support.process_tree import base_python
from coimport.support.processes import Finished, run_process
from coimport.support.syntax import parse_literal

SUPERVISOR = Path(__file__).with_name("standalone") / "supervisor.py"
SUPERVISOR_GRACE = 60.0

_UNQUOTED_AND = re.compile(r'&&(?=(?:[^"]*"[^"]*")*[^"]*$)')
_NEEDS_QUOTES = re.compile(r'^$|[\s"&|<>^()]')
_CTRL_C = 0xC000013A
_STATUS_NAMES = {
    0x80000003: "breakpoint",
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "integer division by zero",
    0xC0000096: "privileged instruction",
    0xC00000FD: "stack overflow",
    0xC0000135: "DLL not found",
    0xC0000139: "entry point not found",
    _CTRL_C: "Ctrl-C",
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


def _command_fields(command: Sequence[str] | str) -> dict[str, str]:
    """Describes a command to the supervisor, which finds the program."""
    if not isinstance(command, str):
        # A batch file's arguments go through cmd, which acts on `&` and the like outside quotes.
        quoted = ['"' + word.replace('"', '""') + '"' if _NEEDS_QUOTES.search(word) else word for word in command[1:]]
        return {
            "shell_lines": "",
            "program": command[0],
            "arguments": subprocess.list2cmdline(command[1:]),
            "arguments_for_shell": " ".join(quoted),
        }
    # cmd would stop at the first line's end, and Wine 8's goes on after a failure before `&&`.
    parts = []
    for line in command.splitlines():
        parts += [part for part in _UNQUOTED_AND.split(line) if part.strip()]
    return {"shell_lines": "& (if errorlevel 1 exit 1) & (if not errorlevel 0 exit 1) & ".join(parts) or "rem"}


class WindowsHost:
    forgives_bad_frees = False
    preloads = False
    traces_bindings = False
    sees_processes = False
    path_separator = ";"
    shell_quotes: tuple[str, ...] = ('"',)
    added_lines: re.Pattern[bytes] | None = None  # to a process's output, by the host
    logged: re.Pattern[bytes] | None = None  # those of them that matter

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.jobs = cores()
        self.recorder = recorder_for(environment.interpreter.target, ".dll")

    def path(self, path: Path) -> str:
        return str(path)

    def local(self, path: str) -> str:
        return path.replace("\\", "/").replace("//?/UNC/", "//", 1).removeprefix("//?/")

    def as_on_disk(self, folder: Path, relative: str) -> str:
        """Windows names a DLL in the letter case of whoever asked for it."""
        path = folder
        for part in relative.split("/"):
            names = os.listdir(path) if path.is_dir() else []
            alike = [name for name in names if name.lower() == part.lower()]
            path /= alike[0] if alike and part not in alike else part
        return path.relative_to(folder).as_posix()

    def shell_variable(self, name: str) -> str:
        return f"%{name}%"

    def is_running(self, pid: int, log: Path) -> bool:
        return True

    def waiting(self, pid: int) -> Waiting | None:
        return None

    def work_done(self, pid: int) -> int | None:
        return None

    def run(self, launch: Launch) -> Exit:
        return self.supervise(launch)[0]

    def supervisor(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        """The command line that starts it, and its variables."""
        variables = dict(os.environ) if launch.as_is else controlled(os.environ)
        return [base_python(), "-I", "-S", str(SUPERVISOR)], variables

    def search_path(self, launch: Launch) -> list[Path]:
        """Lists the folders to put before PATH. A conda Python keeps its own DLLs in Library/bin."""
        if launch.as_is:
            return []
        return [self.environment.scripts, self.environment.interpreter.executable.parent / "Library" / "bin"]

    def start_supervisor(self, launch: Launch, request: Path, stop: Callable[[], None]) -> Finished:
        words, variables = self.supervisor(launch)
        command, timeout = [*words, self.path(request)], launch.timeout and launch.timeout + SUPERVISOR_GRACE
        if launch.terminal:
            return launch.terminal.run(
                command,
                env=variables,
                cwd=None,
                timeout=timeout,
                on_deadline=stop,
                hidden=self.added_lines,
                is_supervisor=True,
            )
        return run_process(command, env=variables, timeout=timeout, watch=self.logged)

    def supervise(self, launch: Launch) -> tuple[Exit, Finished]:
        with tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as scratch:
            request, answer, stop_file = (Path(scratch, name) for name in ("request", "answer", "stop"))
            fields = {
                **_command_fields(launch.command),
                "is_own_run": launch.terminal is not None and launch.terminal.runs == 0,
                "waits_for_stragglers": launch.terminal is None,
                "variables": dict(launch.variables),
                "path": [self.path(folder) for folder in self.search_path(launch)],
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
                ended = parse_literal(answer.read_text("ascii"))
            except (OSError, ValueError, SyntaxError) as error:
                hint = "Run `coimport doctor`, and try again."
                raise IncompleteError("a Windows process could not be supervised", hint, finished.tail()) from error
        stacks = tuple(
            Stack(tuple(Frame(library, offset=offset) for library, offset in frames), is_main=index == 0)
            for index, frames in enumerate(ended["stacks"])
        )
        exit = Exit(ended["code"], output=finished.tail(), seconds=finished.seconds, stacks=stacks)
        crash_codes = {pid: code for pid, code in ended["failures"].items() if status_name(code) and code != _CTRL_C}
        return replace(exit, crash=status_name(exit.code or 0), crash_codes=crash_codes), finished
