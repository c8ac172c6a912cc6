"""Keeps what is piped into coimport, so that each run of a command gets the same input."""

import contextlib
import os
import tempfile
import threading
from typing import IO

MOST_KEPT = 256 * 2**20
_CHUNK = 2**16


class PipedInput:
    """Reads standard input no faster than a command takes it, and keeps it in a temporary file."""

    def __init__(self) -> None:
        self.is_whole = True  # everything that was read is in the file
        self._file = tempfile.TemporaryFile(prefix="coimport-", buffering=0)  # noqa: SIM115 (it lasts for all runs)
        self._size = 0
        self._using_file = threading.Lock()
        self._reading = threading.Lock()  # an earlier run's feeder may still be waiting for input

    def feed(self, pipe: IO[bytes]) -> None:
        """Writes the input to `pipe` from its start, until either ends."""
        sent = 0
        with contextlib.suppress(OSError), pipe:
            while chunk := self._kept_at(sent) or self._next(sent):
                sent += len(chunk)
                while chunk:
                    chunk = chunk[pipe.write(chunk) :]

    def _kept_at(self, offset: int) -> bytes:
        with self._using_file:
            if offset >= self._size:
                return b""
            self._file.seek(offset)
            return self._file.read(min(_CHUNK, self._size - offset))

    def _next(self, offset: int) -> bytes:
        with self._reading:
            if chunk := self._kept_at(offset):
                return chunk
            chunk = os.read(0, _CHUNK)
            if self.is_whole:
                self._keep(chunk)
            return chunk

    def _keep(self, chunk: bytes) -> None:
        with self._using_file:
            with contextlib.suppress(OSError):  # a full disk must not stop the command
                self._file.seek(self._size)
                if self._size + len(chunk) <= MOST_KEPT and self._file.write(chunk) == len(chunk):
                    self._size += len(chunk)
                    return
            self.is_whole, self._size = False, 0
            self._file.close()
