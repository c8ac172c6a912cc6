"""Phrases that the rules share."""

import re
import shlex
from collections.abc import Sequence

from coimport.model.binaries import Binary, Distribution

_PYTHON_TAG = re.compile(r"\.(?:cpython-|cp)3(\d+)-")


def listed(names: Sequence[str], most: int = 4) -> str:
    """Like "a, b and c", or "a, b, c and 7 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version[:2]))


def command(verb: str, binaries: Sequence[Binary], distributions: Sequence[Distribution] = ()) -> str:
    """A `coimport` command line on the distributions of `binaries`, for their platform and Python."""
    versions = [(each.distribution, each.version) for each in binaries]
    versions += [(each.name, each.version) for each in distributions]
    words = [*dict.fromkeys(f"{name}=={version}" if version else name for name, version in versions)]
    platforms = [each.platform for each in binaries] + [each.platform for each in distributions]
    if platform := next(filter(None, platforms), None):
        words += ["--platform", platform]
    if tag := next(filter(None, (_PYTHON_TAG.search(each.name) for each in binaries)), None):
        words += ["--python", f"3.{tag[1]}"]
    return shlex.join(["coimport", verb, *words])
