"""Finds the C++ types that a wheel's modules have in common with other distributions' bindings."""

import contextlib
import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.install.environments import provide_site
from coimport.isolation.modules import Module
from coimport.model.binaries import Binary
from coimport.model.targets import Target
from coimport.scan.inventory import read_environment


def types_elsewhere(modules: Sequence[Module], target: Target, installs: Sequence[Sequence[str]]) -> dict[str, Binary]:
    """Mangled names, each with a binary that holds it too. Each of `installs` is a set of requirements to look in."""
    names = {name for module in modules for name in module.types if len(name) > 4}  # less is in any large file
    own = {module.binary.distribution for module in modules}
    found: dict[str, Binary] = {}
    for site, binary in _bindings(target, installs if names else ()):
        if binary.distribution not in own:
            with (site / binary.path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                found |= {name: binary for name in names - set(found) if data.find(f"{name}\0".encode()) >= 0}
    return found


def _bindings(target: Target, installs: Sequence[Sequence[str]]) -> Iterator[tuple[Path, Binary]]:
    for requirements in filter(None, installs):
        with contextlib.suppress(IncompleteError):  # whoever installs them to run them reports that
            site = provide_site(target, requirements)
            binaries = read_environment([site], target.platform).binaries
            yield from ((site, binary) for binary in binaries if binary.pybind11_ids or binary.uses_nanobind)
