"""Tags: the word that takes the compiler's place in a pybind11 id, and that names a nanobind domain."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable

# The end of every tag. It is what a built binary is searched for.
MARK = re.compile(r"_ci[0-9a-f]{10}")
_READABLE_LENGTH = 48


def module_tag(distribution: str, module: str) -> str:
    return _tag("module", distribution, [module])


def group_tag(distribution: str, modules: Iterable[str]) -> str:
    members = sorted(set(modules))
    if len(members) == 1:
        return module_tag(distribution, members[0])
    return _tag("group", distribution, members)


def wheel_tag(distribution: str) -> str:
    return _tag("wheel", distribution, [])


def target_tag(distribution: str, target: str) -> str:
    """Make the tag of a build target that belongs to no single module, or whose import name is not known yet."""
    return _tag("target", distribution, [target])


def mark_of(tag: str) -> str:
    return tag[tag.rindex("_ci") :]


def _tag(kind: str, distribution: str, names: list[str]) -> str:
    distribution = re.sub(r"[-_.]+", "-", distribution).lower()
    # The readable part loses punctuation, so the digest is what keeps `a.b_c` and `a_b.c` apart.
    digest = hashlib.sha256(f"{kind} {distribution} {' '.join(names)}".encode()).hexdigest()[:10]
    prefix, words = _words(distribution), _words(names[0] if names else "")
    if words[: len(prefix)] != prefix:
        words = prefix + words
    readable = "_".join(words)[:_READABLE_LENGTH].rstrip("_")
    if not readable[:1].isalpha():  # a nanobind domain must be a C identifier
        readable = f"x{readable}"
    return f"{readable}_ci{digest}"


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())
