"""What this machine's CPU can run."""

import contextlib
import functools
import re
from pathlib import Path


@functools.cache
def cpu_features() -> frozenset[str]:
    """Return the kernel's names for its instruction sets, or none where that cannot be read."""
    with contextlib.suppress(OSError):
        if line := re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text("ascii"), re.MULTILINE):
            return frozenset(line[1].split())
    return frozenset()
