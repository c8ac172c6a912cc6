"""Runs a user's own command: first as their shell would, and after that quietly with the same input."""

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

from coimport.errors import IncompleteError, UsageError
from coimport.hosts.output import Output
from coimport.hosts.piped_input import MOST_KEPT, PipedInput
from coimport.support import process_tree
from coimport.support.processes import Finished

INPUT_NOT_KEPT = f"its input could not be kept: the limit is {MOST_KEPT // 2**20} MiB, in the temporary folder"
INPUT_HINT = "Save the input in a file, and give it with `< FILE`."
_STDOUT, _STDERR = 1, 2
_SECONDS_TO_OBEY_CTRL_C = 1.0
# Windows has no sessions. There a new process group is what keeps Ctrl-C away.
_OWN_GROUP_ON_WINDOWS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Terminal:
    def __init__(self, *, is_for_one_run: bool = False) -> None:
        self.runs = 0
        self.is_interrupted = False
        self._piped: PipedInput | None = None
        self._start_of_file: int | None = None
        with contextlib.suppress(OSError):
            mode = os.fstat(0).st_mode
            if stat.S_ISREG(mode):
                self._start_of_file = os.lseek(0, 0, os.SEEK_CUR)
            elif (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and not is_for_one_run:
                self._piped = PipedInput()

    @property
    def can_run_again(self) -> bool:
        """Whether another run would get the same input."""
        return self._piped is None or self._piped.is_whole

    def run(
        self,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str],
        cwd: Path | None,
        timeout: float | None,
        on_deadline: Callable[[], None],
        on_exit: Callable[[int], None] | None = None,
        hidden: re.Pattern[bytes] | None = None,
        is_supervisor: bool = False,
    ) -> Finished:
        """`hidden` matches lines that the host adds to the output. They are kept, and not shown.

        A supervisor is kept away from Ctrl-C, so that it can take the stacks.
        """
        if not self.can_run_again:
            raise IncompleteError(f"the command cannot run again, as {INPUT_NOT_KEPT}", INPUT_HINT)
        self.runs += 1
        is_first, started = self.runs == 1, time.monotonic()
        is_bare = is_first and not is_supervisor
        stderr = Output(_STDERR if is_first else None, hidden)
        stdout = None
        if hidden or not is_first:
            stdout = Output(_STDOUT if is_first else None, hidden)
        outputs = [stdout, stderr] if stdout else [stderr]
        mark = process_tree.new_mark()
        try:
            process = subprocess.Popen(
                command,
                env={**env, process_tree.MARK_NAME: mark} if is_bare else env,
                cwd=cwd,
                stdin=self._input(),
                stdout=stdout.writer if stdout else None,
                stderr=stderr.writer,
                bufsize=0,
                close_fds=not is_bare,  # the shell may have opened more, as for `<(...)`
                start_new_session=not is_bare,
                creationflags=_OWN_GROUP_ON_WINDOWS,
            )
        except OSError as error:
            raise UsageError(f"cannot start {command[0]}: {error.strerror}", "Check the command.") from error
        finally:
            for output in outputs:
                output.start()
        if self._piped and process.stdin:
            threading.Thread(target=self._piped.feed, args=[process.stdin], daemon=True).start()
        with process_tree.tracked_until_it_ends(process, mark) if is_bare else process_tree.tracked(process):
            self._wait(process, timeout, hears_ctrl_c=is_bare)
            seconds = time.monotonic() - started
            if was_stopped := process.poll() is None:
                on_deadline()
                if is_bare:
                    process_tree.kill_marked(process, mark)
            elif on_exit:
                on_exit(process.pid)
        text = _text_of(outputs)
        added = tuple(line for line in text.splitlines() if hidden and hidden.match(line.encode()))
        return Finished(process.returncode, text, was_stopped, added, seconds)

    def _wait(self, process: "subprocess.Popen[bytes]", timeout: float | None, *, hears_ctrl_c: bool) -> None:
        try:
            _wait_for(process, timeout)
        except KeyboardInterrupt:
            if self.runs > 1:
                raise
            self.is_interrupted = True
            if hears_ctrl_c:
                _wait_for(process, _SECONDS_TO_OBEY_CTRL_C)

    def _input(self) -> int | None:
        if self._piped:
            return subprocess.PIPE
        if self._start_of_file is not None:
            os.lseek(0, self._start_of_file, os.SEEK_SET)
            return None
        return None if self.runs == 1 else subprocess.DEVNULL


def _wait_for(process: "subprocess.Popen[bytes]", timeout: float | None) -> None:
    """Waits until it ends or the time is up. Ctrl-C does not cut a wait short on Windows, so each is brief."""
    if timeout is None and sys.platform != "win32":
        process.wait()
    deadline = time.monotonic() + (timeout or float("inf"))
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.1)


def _text_of(outputs: Sequence[Output]) -> str:
    text = ""
    for output in outputs:
        output.finish()
        text += output.kept.decode("utf-8", "replace").replace("\r\n", "\n")
    return _COLOUR.sub("", text)
