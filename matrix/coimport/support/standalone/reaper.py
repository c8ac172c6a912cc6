"""Outlives coimport, however it ends, and kills what it left running.

Reads `+PGID` and `-PGID` lines until its input closes. Where /proc exists, it also finds processes that left their
group, by the mark in their environment.
"""

import contextlib
import glob
import os
import signal
import sys

assert sys.platform != "win32"


def main(mark: bytes) -> None:
    groups = set()
    for line in sys.stdin:
        if line.startswith("+"):
            groups.add(int(line[1:]))
        else:
            groups.discard(int(line[1:]))
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    for path in glob.glob("/proc/[0-9]*/environ"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if mark in file.read().split(b"\0"):
                os.kill(int(path.split("/")[2]), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1].encode())
