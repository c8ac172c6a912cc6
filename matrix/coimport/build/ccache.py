"""Puts ccache before the compiler, where it is installed."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from coimport.build.compilers import command_words
from coimport.support import cache


def with_ccache(variables: Mapping[str, str], work: Path) -> dict[str, str]:
    """Returns the build's variables with ccache set up. The user's own CCACHE_ variables win."""
    if not (ccache := shutil.which("ccache")):
        return dict(variables)
    settings = {
        "CCACHE_DIR": str(cache.folder("ccache")),
        # Paths in the copy become relative, so another copy of the sources finds the same results.
        "CCACHE_BASEDIR": str(work),
        "CCACHE_NOHASHDIR": "1",
        # Direct mode misses a new header that hides an old one, and whatever a compiler's wrapper adds.
        "CCACHE_NODIRECT": "1",
    }
    if os.name == "nt":
        return settings | {f"CMAKE_{name}_COMPILER_LAUNCHER": ccache for name in ("C", "CXX")} | dict(variables)
    # Under the compiler's own name it reaches every backend, and none of them sees a different command.
    (links := work / "cc").mkdir(exist_ok=True)
    for variable in ("CC", "CXX"):
        name = command_words(variables[variable])[0]
        if name in ("ccache", "sccache") or "/" in name:
            continue
        if shutil.which(name) and not (links / name).exists():
            (links / name).symlink_to(os.path.abspath(ccache))
    return {**settings, **variables, "PATH": f"{links}{os.pathsep}{variables['PATH']}"}
