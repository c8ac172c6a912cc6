"""Runs a user's own command: first with their input and output, and after that quietly with the same input."""

import contextlib
import os
import re
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from coimport.errors import UsageError
from coimport.support import process_tree
from coimport.support.processes import Finished

_KEPT_BYTES = 2**20


class Terminal:
    def __init__(self) -> None:
        self.runs = 0
        self.is_interrupted = False
        self._piped: list[bytes] | None = None  # what has come through a pipe so far; the last is empty at its end
        self._start_of_file: int | None = None
        with contextlib.suppress(OSError):
            mode = os.fstat(0).st_mode
            self._piped = [] if stat.S_ISFIFO(mode) else None
            self._start_of_file = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(mode) else None

    def run(
        self,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str],
        cwd: Path | None,
        timeout: float | None,
        on_deadline: Callable[[], None],
        hidden: re.Pattern[bytes] | None = None,
    ) -> Finished:
        """`hidden` matches lines that the host adds to the output. They are kept, and not shown."""
        self.runs += 1
        is_first, started, kept = self.runs == 1, time.monotonic(), bytearray()
        try:
            process = subprocess.Popen(
                command,
                env=env,
                cwd=cwd,
                stdin=self._input(),
                stdout=None if is_first and not hidden else subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,  # Ctrl-C then reaches only coimport, which takes the stacks first
            )
        except OSError as error:
            raise UsageError(f"cannot start {command[0]}: {error.strerror}", "Check the command.") from error
        pumps = [
            _in_background(_pump, pipe, kept, shown if is_first else None, hidden)
            for pipe, shown in ((process.stdout, sys.stdout), (process.stderr, sys.stderr))
            if pipe
        ]
        if process.stdin:
            _in_background(self._feed, process)
        with process_tree.tracked(process):
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                pass
            except KeyboardInterrupt:
                if not is_first:
                    raise
                self.is_interrupted = True
            seconds = time.monotonic() - started
            if was_stopped := process.poll() is None:
                on_deadline()
        for pump in pumps:
            pump.join(2)
        output = kept.decode("utf-8", "replace").replace("\r\n", "\n")
        added = tuple(line for line in output.splitlines() if hidden and hidden.match(line.encode()))
        return Finished(process.returncode, output, was_stopped, added, seconds)

    def _input(self) -> int | None:
        if self._piped is not None:
            if self.runs == 1:
                _in_background(self._save_input, self._piped)
            return subprocess.PIPE
        if self._start_of_file is not None:
            os.lseek(0, self._start_of_file, os.SEEK_SET)
            return None
        return None if self.runs == 1 else subprocess.DEVNULL

    def _save_input(self, piped: list[bytes]) -> None:
        while not piped or piped[-1]:
            piped.append(os.read(0, 65536))

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and self._piped is not None
        sent = 0
        with contextlib.suppress(OSError), process.stdin as pipe:
            while process.returncode is None:
                if sent == len(self._piped):
                    time.sleep(0.01)
                    continue
                if not (chunk := self._piped[sent]):
                    return
                while chunk:
                    chunk = chunk[pipe.write(chunk) :]
                sent += 1


def _pump(pipe: IO[bytes], kept: bytearray, shown: IO[str] | None, hidden: re.Pattern[bytes] | None) -> None:
    with pipe:
        while chunk := pipe.readline() if hidden else pipe.read(65536):
            kept += chunk
            del kept[:-_KEPT_BYTES]
            if shown and not (hidden and hidden.match(chunk)):
                with contextlib.suppress(OSError, ValueError):
                    os.write(shown.fileno(), chunk)


def _in_background(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
