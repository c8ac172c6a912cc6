"""What the engine is asked to test, and how a list of modules becomes a scenario."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase

from coimport.model.binaries import Distribution, Inventory
from coimport.model.findings import Finding
from coimport.model.scenarios import Ending, Exercise, Scenario


class Role(Enum):
    SUBJECT = auto()  # a wheel of the release: each of its native modules must load
    WHEEL = auto()  # named by its path: each native module is tried, and none may crash
    PUBLISHED = auto()  # what it does not load itself is tried, and may fail
    PEER = auto()  # as PUBLISHED, and its own faults are not the release's


@dataclass(frozen=True)
class Package:
    distribution: Distribution
    role: Role = Role.PUBLISHED
    modules: tuple[str, ...] = ()  # as a profile gives them; otherwise they are found by trying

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

    def excuse_for(self, module: str) -> str | None:
        return next((reason for pattern, reason in self.excused.items() if fnmatchcase(module, pattern)), None)


@dataclass(frozen=True)
class Composer:
    """Makes scenarios that keep clear of what is known to fail alone, so that each fault is told once."""

    request: Request
    prerequisites: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # siblings that a module needs first
    unexercised: frozenset[str] = frozenset()  # modules whose exercise fails alone
    dying: frozenset[str] = frozenset()  # modules that fail at shutdown alone

    def scenario(self, modules: Iterable[str], ending: Ending = Ending.ALIVE) -> Scenario:
        """A package's exercise also runs wherever one of its modules is imported."""
        order = list(dict.fromkeys(each for module in modules for each in self._with_prerequisites(module)))
        stand_ins: list[tuple[str, str]] = []
        for group in self.request.alternatives:
            if chosen := next((module for module in order if module in group), None):
                stand_ins += [(other, chosen) for other in group if other != chosen]
                order = [module for module in order if module == chosen or module not in group]
        names = dict.fromkeys(name for module in order for name in with_parents(module) if name not in self.unexercised)
        exercises = (self.request.exercises.get(name) or self.request.profile_exercise(name) for name in names)
        ending = ending if self.dying.isdisjoint(order) else Ending.ABRUPT
        return Scenario(tuple(order), tuple(filter(None, exercises)), ending, stand_ins=tuple(stand_ins))

    def _with_prerequisites(self, module: str) -> list[str]:
        earlier = self.prerequisites.get(module, ())
        return [*(each for other in earlier for each in self._with_prerequisites(other)), module]


def with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]


def describe(scenario: Scenario) -> str:
    if scenario.command:
        first = f", with {', '.join(scenario.order)} imported first" if scenario.order else ""
        return f"the command{first}"
    closing = f", then close {scenario.unload}" if scenario.unload else ""
    if scenario.tests_translators:
        closing = ", then throw standard C++ exceptions"
    ending = "" if scenario.ending in (Ending.ALIVE, Ending.ABRUPT) else f" (ending: {scenario.ending})"
    order = scenario.order if len(scenario.order) <= 12 else (*scenario.order[:6], "...", *scenario.order[-5:])
    return f"import {', '.join(order)}{closing}{ending}"
