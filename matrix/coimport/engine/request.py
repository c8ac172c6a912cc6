"""What the engine is asked to test."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from fnmatch import fnmatchcase

from coimport.model.binaries import Distribution, Inventory
from coimport.model.findings import Finding
from coimport.model.programs import Terms
from coimport.model.scenarios import Ending, Exercise, Scenario
from coimport.scan.paths import is_path_file
from coimport.scan.process import process_of


class Role(Enum):
    SUBJECT = auto()  # a wheel of the release: each of its native modules must load
    WHEEL = auto()  # named by its path: each native module is tried, and none may crash
    PUBLISHED = auto()  # what it does not load itself is tried, and may fail
    PEER = auto()  # as PUBLISHED, and its own faults are not the release's
    DEPENDENCY = auto()  # of a subject, with native code. Its own faults are not the release's either


@dataclass(frozen=True)
class Package:
    distribution: Distribution
    role: Role = Role.PUBLISHED
    modules: tuple[str, ...] = ()  # as a profile gives them; otherwise they are found by trying
    comes_with: tuple[str, ...] = ()  # all distributions of a peer that has several, such as its libraries

    @property
    def is_own(self) -> bool:
        return self.role in (Role.SUBJECT, Role.WHEEL)


@dataclass(frozen=True)
class Request:
    inventory: Inventory
    packages: tuple[Package, ...] = ()
    imports: tuple[str, ...] = ()  # modules to order, each on its own
    exercises: Mapping[str, Exercise] = field(default_factory=dict)  # the user's, whose modules are always imported
    profile_exercise: Callable[[str], Exercise | None] = lambda _: None
    reproduce: Callable[[Scenario, Collection[str]], str] = lambda *_: ""  # given the distributions that it needs
    repeat: int = 1
    endings: tuple[Ending, ...] = ()
    unload: tuple[str, ...] = ()  # paths, as the inventory has them
    alternatives: tuple[tuple[str, ...], ...] = ()
    excused: Mapping[str, str] = field(default_factory=dict)
    waive: Callable[[Finding], Finding] = lambda finding: finding
    diagnose: bool = True  # False: say only whether it fails, and whether alone
    fix_flag: str = "--fix DIR"
    can_fork: bool = False

    @property
    def subjects(self) -> frozenset[str]:
        return frozenset(package.distribution.name for package in self.packages if package.role is Role.SUBJECT)

    @property
    def is_release(self) -> bool:
        return bool(self.subjects)

    @property
    def terms(self) -> Terms:
        return Terms(self.repeat, self.endings, self.can_fork)

    @property
    def has_start_up_code(self) -> bool:
        """True if a wheel of the release has a .pth file."""
        for distribution in self.inventory.distributions:
            if self.is_subject(distribution.name) and any(map(is_path_file, distribution.files)):
                return True
        return False

    def is_subject(self, name: str) -> bool:
        return name in self.subjects

    def with_requirements(self, names: Iterable[str]) -> set[str]:
        """Add to these distributions all that they come with or require."""
        wanted = set(names)
        for package in self.packages:
            if package.distribution.name in wanted:
                wanted.update(package.comes_with)
        process = process_of(replace(self.inventory, binaries=()))
        return {required for name in wanted for required in process.required_by(name)}

    def has_module(self, name: str, module: str) -> bool:
        """Say whether a distribution has a Python file for this module."""
        stem = module.replace(".", "/")
        files = [package.distribution.files for package in self.packages if package.distribution.name == name]
        return any(f"{stem}.py" in own or f"{stem}/__init__.py" in own for own in files)

    def excuse_for(self, module: str) -> str | None:
        return next((reason for pattern, reason in self.excused.items() if fnmatchcase(module, pattern)), None)
