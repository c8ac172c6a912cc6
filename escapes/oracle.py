"""Runs a user's program with plain Python. Nothing of coimport's is in the process."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from coimport.install.interpreters import find_interpreter
from coimport.model.targets import Platform
from escapes.release import LAST_WORDS, Program

_HANG_SECONDS = 2  # after the fault has said that it struck
_LONGEST_SECONDS = 120


def dies(program: Program) -> bool:
    """Say whether the program fails, for the planted reason, in one of its tries."""
    with tempfile.TemporaryDirectory() as scratch:
        _install(program, Path(scratch))
        for _ in range(program.tries):
            passed, output = _run(program, Path(scratch))
            if not passed and program.sign in output:
                return True
    return False


def passes(program: Program) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        _install(program, Path(scratch))
        return _run(program, Path(scratch))[0]


def _install(program: Program, scratch: Path) -> None:
    for wheel in program.installed:
        for name, content in wheel.files.items():
            write_file(scratch / "site" / name, content)


def write_file(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def _run(program: Program, scratch: Path) -> tuple[bool, str]:
    python = find_interpreter(Platform.LINUX, program.python).executable if program.python else sys.executable
    source = f"import site\nsite.addsitedir({str(scratch / 'site')!r})\n{program.source}"
    log, variables = scratch / "output", {"ORACLE_MARK": str(scratch / "struck")}
    with log.open("wb") as output:
        command = [python, "-I", "-S", "-c", source]
        process = subprocess.Popen(command, cwd=scratch, env=variables, stderr=output, start_new_session=True)
    deadline = time.monotonic() + _LONGEST_SECONDS
    while process.poll() is None:
        if LAST_WORDS in log.read_text() or time.monotonic() > deadline:
            _end_if_hung(process)
        time.sleep(0.005)
    return process.returncode == 0, log.read_text()


def _end_if_hung(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_HANG_SECONDS)
        return
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
