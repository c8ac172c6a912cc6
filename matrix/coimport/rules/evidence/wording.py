"""Phrases that the rules share."""

import re
import shlex
from collections.abc import Sequence

from coimport.model.binaries import Binary, Distribution

_PYTHON_TAG = re.compile(r"\.(?:cpython-|cp)3(\d+)-")


def listed(names: Sequence[str], most: int = 4) -> str:
    """Join names like "a, b and c", or "a, b, c and 7 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version[:2]))


def command(verb: str, binaries: Sequence[Binary], distributions: Sequence[Distribution] = ()) -> str:
    """Write a `coimport` command line on the distributions of `binaries`, for their platform and Python."""
    pins = [_pin(binary.distribution, binary.version) for binary in binaries]
    pins += [_pin(distribution.name, distribution.version) for distribution in distributions]
    words = list(dict.fromkeys(pins))
    sources: list[Binary | Distribution] = [*binaries, *distributions]
    for source in sources:
        if source.platform:
            words += ["--platform", source.platform]
            break
    for binary in binaries:
        if tag := _PYTHON_TAG.search(binary.name):
            words += ["--python", f"3.{tag[1]}"]
            break
    return shlex.join(["coimport", verb, *words])


def _pin(name: str, version: str) -> str:
    return f"{name}=={version}" if version else name
