"""One wheel of a release, with all that its file can tell."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from coimport.errors import UnreadableError
from coimport.model.binaries import Binary, Inventory
from coimport.scan import paths
from coimport.scan.archive import member_bytes
from coimport.scan.contents import merged
from coimport.scan.python_code import PythonCode
from coimport.scan.startup_code import MAX_CODE_BYTES
from coimport.scan.wheel_tags import WheelTags, read_tags
from coimport.scan.wheels import Directory, read_directory

_REQUIRES_PYTHON = re.compile(rb"^requires-python:[ \t]*(\S.*)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Sibling:
    """Another wheel of the same distribution and version, known by its list of files."""

    name: str
    tags: WheelTags
    modules: frozenset[str]


@dataclass
class WheelFile:
    path: Path
    inventory: Inventory  # of this wheel alone, read without a gap
    company: Inventory  # what is installed with it: its dependencies, and the release's other distributions
    release: Sequence[Path] = ()  # every wheel of the release
    excused: Sequence[str] = ()  # patterns for the modules that need not load
    build_log: str = ""
    has_whole_company: bool = False  # a dependency that is not in it has no wheel for the platform

    @property
    def name(self) -> str:
        return self.path.name

    @functools.cached_property
    def tags(self) -> WheelTags:
        with self.path.open("rb") as file:
            headers = member_bytes(file, self._directory.metadata).replace(b"\r\n", b"\n").partition(b"\n\n")[0]
        match = _REQUIRES_PYTHON.search(headers)
        return read_tags(self.name, match[1].decode("ascii", "replace") if match else "")

    @functools.cached_property
    def binaries(self) -> list[Binary]:
        """List its binaries, without test data and excused modules."""
        kept = [binary for binary in self.inventory.binaries if binary.module or not paths.is_sample(binary.path)]
        return [binary for binary in kept if not self.is_excused(paths.import_name(binary.path))]

    @functools.cached_property
    def modules(self) -> list[Binary]:
        return [binary for binary in self.binaries if binary.module]

    def is_excused(self, module: str | None) -> bool:
        return module is not None and any(fnmatchcase(module, pattern) for pattern in self.excused)

    @functools.cached_property
    def code(self) -> PythonCode:
        return PythonCode(self._python_sources)

    @functools.cached_property
    def unread_dependencies(self) -> list[str]:
        """List the declared dependencies that are not in its company."""
        if self.has_whole_company:
            return []
        known = {distribution.name for distribution in self.company.distributions}
        return [name for name in self.inventory.distributions[0].requires if name not in known]

    @functools.cached_property
    def siblings(self) -> list[Sibling]:
        found = []
        for path in self.release:
            if path.name != self.name and path.name.split("-")[:2] == self.name.split("-")[:2]:
                try:
                    found.append(Sibling(path.name, read_tags(path.name), _module_names(path, path.stat().st_mtime_ns)))
                except (UnreadableError, OSError, ValueError):  # it is reported where that wheel is read
                    continue
        return found

    @functools.cached_property
    def _directory(self) -> Directory:
        return read_directory(self.path)

    def _python_sources(self) -> dict[str, bytes]:
        sources = {}
        with self.path.open("rb") as file:
            for path, member in self._directory.members.items():
                if path.endswith(".py"):
                    sources[path] = member_bytes(file, member) if member.file_size <= MAX_CODE_BYTES else b""
        return sources


def wheel_files(by_wheel: Mapping[Path, Inventory], installed: Inventory) -> Iterator[WheelFile]:
    """Give each wheel that was read whole, in the company of the distributions that it requires or is required by."""
    whole = {path: inventory for path, inventory in by_wheel.items() if not inventory.unreadable}
    by_name: dict[str, list[Inventory]] = {}
    for inventory in whole.values():
        by_name.setdefault(inventory.distributions[0].name, []).append(inventory)
    for path, inventory in whole.items():
        try:
            read_tags(path.name)
        except ValueError:  # no installer takes it, so its name promises nothing
            continue
        related = _related(inventory.distributions[0].name, by_name)
        company = merged([installed, *(other for name in related for other in by_name.get(name, ()))])
        yield WheelFile(path, inventory, company, list(by_wheel))


def _related(distribution: str, by_name: Mapping[str, list[Inventory]]) -> list[str]:
    found = [distribution]
    for name in found:
        for inventory in by_name.get(name, ()):
            found += [required for required in inventory.distributions[0].requires if required not in found]
    users = [name for name, wheels in by_name.items() if distribution in wheels[0].distributions[0].requires]
    return [name for name in dict.fromkeys([*found, *users]) if name != distribution]


@functools.lru_cache(maxsize=256)
def _module_names(wheel: Path, _changed: int) -> frozenset[str]:
    """Name the files that can only be extension modules. Each sibling is asked about by all the others."""
    names = set()
    for path in read_directory(wheel).members:
        if paths.is_named_like_module(path) and (name := paths.import_name(path)):
            names.add(name)
    return frozenset(names)
