"""Shows a command's output as it comes, and keeps the end of it."""

import contextlib
import os
import re
import select
import subprocess
import sys
import threading
import time
from pathlib import Path

from coimport.support.process_tree import base_python

_KEPT_BYTES = 2**20
_CHUNK = 2**16
_LONGEST_DRAIN = 2.0
_RELAY = "import os\ntry:\n while data := os.read(0, 65536): os.write(1, data)\nexcept OSError: pass"


class Output:
    """One stream. The command writes to `writer`, and what it writes is shown on the descriptor `shown`, if any.

    `hidden` matches lines that are kept and not shown.
    """

    def __init__(self, shown: int | None, hidden: re.Pattern[bytes] | None) -> None:
        self.kept = bytearray()
        self._shown, self._hidden = shown, hidden
        self._reader, self.writer = _channel(shown) if not hidden else os.pipe()
        self._unfinished_line = b""
        self._deadline = float("inf")
        self._is_open = True
        self._thread = threading.Thread(target=self._pump, daemon=True)

    def start(self) -> None:
        """Call it once the command has its own copy of `writer`."""
        os.close(self.writer)
        self._thread.start()

    def finish(self) -> None:
        """Takes what the command wrote before it ended. A job that it left behind can go on writing."""
        self._deadline = time.monotonic() + _LONGEST_DRAIN
        self._thread.join(2 * _LONGEST_DRAIN)

    def _pump(self) -> None:
        while self._is_open and time.monotonic() < self._deadline:
            has_ended = self._deadline < float("inf")
            if _is_ready(self._reader):
                self._take()
            elif has_ended:
                break
        self._show(self._unfinished_line)
        if self._is_open and self._shown is not None and not self._hidden:
            self._hand_over(self._shown)
        os.close(self._reader)

    def _take(self) -> None:
        try:
            chunk = os.read(self._reader, _CHUNK)
        except OSError:  # how a pseudo-terminal ends
            chunk = b""
        self._is_open = bool(chunk)
        self.kept += chunk
        del self.kept[:-_KEPT_BYTES]
        if not self._hidden:
            self._show(chunk)
            return
        lines = (self._unfinished_line + chunk).splitlines(keepends=True)
        self._unfinished_line = b""
        if lines and not lines[-1].endswith(b"\n") and len(lines[-1]) < _CHUNK:
            self._unfinished_line = lines.pop()
        for line in lines:
            if not self._hidden.match(line):
                self._show(line)

    def _show(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            while data and self._shown is not None:
                data = data[os.write(self._shown, data) :]

    def _hand_over(self, shown: int) -> None:
        """Leaves a process to pass the stream on. With no reader, the job's next write would kill it."""
        relay = subprocess.Popen(
            [base_python(), "-I", "-S", "-c", _RELAY],
            stdin=self._reader,
            stdout=shown,
            stderr=subprocess.DEVNULL,
            cwd=Path(sys.executable).anchor,  # so that it keeps no folder of the user's in use
            start_new_session=True,
        )
        threading.Thread(target=relay.wait, daemon=True).start()


def _is_ready(reader: int) -> bool:
    """Waits a moment for the stream to have data, or to end."""
    if sys.platform != "win32":
        return bool(select.select([reader], [], [], 0.05)[0])
    import _winapi
    import msvcrt

    try:
        if _winapi.PeekNamedPipe(msvcrt.get_osfhandle(reader))[0]:
            return True
    except OSError:
        return True
    time.sleep(0.005)
    return False


def _channel(shown: int | None) -> tuple[int, int]:
    """Opens a pseudo-terminal where the command would have had a terminal, and a pipe elsewhere."""
    if sys.platform == "win32" or shown is None or not os.isatty(shown):
        return os.pipe()
    import termios

    reader, writer = os.openpty()
    modes = termios.tcgetattr(writer)
    modes[1] &= ~termios.OPOST  # the real terminal sees to line ends
    termios.tcsetattr(writer, termios.TCSANOW, modes)
    termios.tcsetwinsize(writer, termios.tcgetwinsize(shown))
    return reader, writer
