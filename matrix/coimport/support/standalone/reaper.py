"""Outlives coimport, however it ends, and kills what it left running.

Reads `+PGID` and `-PGID` lines until its input closes. Where /proc exists, it also finds processes that left their
group, by the mark in their environment. `+PID MARK` is for a process that leads no group, and has a mark of its own.
"""

import contextlib
import glob
import os
import signal
import sys

assert sys.platform != "win32"


def main(own_mark: str) -> None:
    running = {}
    for line in sys.stdin:
        pid, _, mark = line[1:].strip().partition(" ")
        if line.startswith("+"):
            running[int(pid)] = mark
        else:
            running.pop(int(pid), None)
    for leader, mark in running.items():
        with contextlib.suppress(OSError):
            os.kill(leader if mark else -leader, signal.SIGKILL)
        if mark:
            kill_marked(mark)
    kill_marked(own_mark)


def kill_marked(mark: str) -> None:
    for path in glob.glob("/proc/[0-9]*/environ"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if mark.encode() in file.read().split(b"\0"):
                os.kill(int(path.split("/")[2]), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
