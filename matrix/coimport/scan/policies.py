"""What a tag lets a binary count on, from auditwheel's policies and abi3audit's data."""

import functools
import json
import re
from dataclasses import dataclass
from typing import Any

from coimport.scan.wheel_tags import PlatformTag

# The policies leave out the loader, and call musl's C library by a name that no binary uses.
_LOADER = re.compile(r"ld-linux.*|ld64\.so\.\d")
_MUSL = re.compile(r"(libc\.|ld-)musl-.*")
_NUMBERED = re.compile(r"([A-Z]+)_((?:[A-Z0-9]+_)*\d[\d.]*|ABI_\w+|FLOAT128)")


@dataclass(frozen=True)
class Policy:
    libc_version: tuple[int, ...]
    is_musl: bool
    libraries: frozenset[str]
    versions: dict[str, list[str]]  # like {"GLIBCXX": ["3.4", "3.4.1"]}

    def allows_library(self, name: str) -> bool:
        return name in self.libraries or bool((_MUSL if self.is_musl else _LOADER).fullmatch(name))

    def allows_version(self, symbol_version: str) -> bool:
        """Say whether every system with this tag defines a symbol version such as GLIBC_2.28."""
        match = _NUMBERED.fullmatch(symbol_version)
        if not match or match[1] not in self.versions:
            return True
        if match[1] == "GLIBC" and re.fullmatch(r"\d+\.\d+", match[2]):  # exact for a tag between two policies too
            return tuple(map(int, match[2].split("."))) <= self.libc_version
        return match[2] in self.versions[match[1]]


def policy_of(tag: PlatformTag) -> Policy | None:
    """Find a manylinux or musllinux tag's policy. One that has none gets the next newer, or the last."""
    if tag.family not in ("manylinux", "musllinux") or not tag.version:
        return None
    policies = _policies(tag.family)
    chosen = policies[min((version for version in policies if version >= tag.version), default=max(policies))]
    versions = chosen["symbol_versions"].get(tag.cpus[0], {})
    if tag.version > max(policies):
        versions = {"GLIBC": versions.get("GLIBC", [])}
    return Policy(tag.version, tag.family == "musllinux", frozenset(chosen["lib_whitelist"]), versions)


@functools.cache
def _policies(family: str) -> dict[tuple[int, ...], dict[str, Any]]:
    from importlib import resources

    # Importing `auditwheel.policy` would take longer than most scans do.
    text = (resources.files("auditwheel") / "policy" / f"{family}-policy.json").read_text("utf-8")
    by_version = {}
    for policy in json.loads(text):
        if policy["name"].startswith(family):
            by_version[tuple(map(int, policy["name"].split("_")[1:]))] = policy
    return by_version


@functools.cache
def stable_abi() -> dict[str, int]:
    """Map each function and variable of the stable ABI to the minor version of Python 3 that added it."""
    import abi3info

    added = {symbol.name: function.added.minor for symbol, function in abi3info.FUNCTIONS.items()}
    return added | {symbol.name: data.added.minor for symbol, data in abi3info.DATAS.items()}
