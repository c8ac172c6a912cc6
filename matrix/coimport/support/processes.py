"""Runs one child quietly, with a deadline and bounded output."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from coimport.errors import MissingToolError
from coimport.support import process_tree
from coimport.support.secrets import without_secrets

_KEPT_BYTES = 256 * 1024
_KEPT_MATCHES = 2000
_LONGEST_MATCH = 4096


@dataclass(frozen=True)
class Finished:
    returncode: int
    output: str  # the end of stdout and stderr together
    timed_out: bool = False
    matches: tuple[str, ...] = ()  # of `watch`, anywhere in the output
    seconds: float = 0.0

    def tail(self, lines: int = 30) -> str:
        return "\n".join(line[-500:] for line in without_secrets(self.output).strip().splitlines()[-lines:])


def run_process(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
    on_deadline: Callable[[int], None] | None = None,
    on_exit: Callable[[int], None] | None = None,
    watch: re.Pattern[bytes] | None = None,
) -> Finished:
    """`on_deadline` and `on_exit` get the process id just before the tree, or what is left of it, is killed."""
    started = time.monotonic()
    try:
        process = subprocess.Popen(
            command,
            env={**(os.environ if env is None else env), process_tree.MARK_NAME: process_tree.MARK},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as error:
        raise MissingToolError(f"cannot start {command[0]}: {error.strerror}", "Check that it is installed.") from error
    assert process.stdout is not None
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        try:
            if on_deadline:
                on_deadline(process.pid)
        finally:
            process_tree.kill_tree(process.pid)

    timer = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), expire)
    timer.daemon = True
    pump = _Pump(process.stdout, watch)
    try:
        with process_tree.tracked(process):
            pump.start()
            timer.start()
            process.wait()
            timer.cancel()  # `on_exit` may take a while, which is not the process's own time
            seconds = time.monotonic() - started
            if on_exit:
                on_exit(process.pid)
    finally:
        timer.cancel()
    pump.join(2)  # a child that left the group can hold the pipe open for ever
    output = pump.kept.decode("utf-8", "replace").replace("\r\n", "\n")
    return Finished(process.returncode, output, expired.is_set(), tuple(pump.matches), seconds)


class _Pump(threading.Thread):
    def __init__(self, pipe: IO[bytes], watch: re.Pattern[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._pipe, self._watch = pipe, watch
        self.kept = b""
        self.matches: list[str] = []

    def run(self) -> None:
        unfinished = b""
        with self._pipe:
            while chunk := self._pipe.read(_KEPT_BYTES):
                self.kept = (self.kept + chunk)[-_KEPT_BYTES:]
                if self._watch and len(self.matches) < _KEPT_MATCHES:
                    lines, _, unfinished = (unfinished[-_LONGEST_MATCH:] + chunk).rpartition(b"\n")
                    self.matches += [found[0].decode("utf-8", "replace") for found in self._watch.finditer(lines)]
