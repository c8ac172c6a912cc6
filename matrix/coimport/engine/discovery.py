"""Finds the modules to import for each package, by trying what its files offer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from coimport.engine.candidates import Candidates, candidates_of
from coimport.engine.orders import Unit, shrink
from coimport.engine.request import Composer, Package, Role
from coimport.engine.runs import Outcome, Runs
from coimport.model.scenarios import Attempt, Ending, Phase, Scenario, Status

_FEW = 3  # in a wheel with no more native modules than this, none is taken to be optional
_MOST_ON_THEIR_OWN = 6
_MOST_FATAL = 12


@dataclass
class Discovered:
    units: list[Unit] = field(default_factory=list)
    prerequisites: dict[str, tuple[str, ...]] = field(default_factory=dict)
    passed_over: dict[str, str] = field(default_factory=dict)  # module -> why
    failures: list[Outcome] = field(default_factory=list)  # of a package's own import, which may not strike again


def discover(runs: Runs, composer: Composer) -> Discovered:
    """A package is imported, and then each native module that it did not load itself."""
    request = composer.request
    unknown = [each for each in request.packages if not each.modules]
    searches = {each.distribution.name: _Search(runs, composer, each) for each in unknown}
    # Side by side first. Each search then finds its usual runs in the log.
    runs.run([scenario for each in searches.values() if (scenario := each.first_scenario())])
    runs.run([scenario for each in searches.values() for scenario in each.second_scenarios()])
    found = Discovered()
    for package in request.packages:
        name = package.distribution.name
        groups = [package.modules] if package.modules else searches[name].finish(found)
        claimed = {unit.modules for unit in found.units}  # two distributions can claim one package
        found.units += [Unit(group, name, package.role) for group in groups if group and group not in claimed]
    return found


class _Search:
    def __init__(self, runs: Runs, composer: Composer, package: Package) -> None:
        self.runs, self.composer, self.package = runs, composer, package
        self.offer: Candidates = candidates_of(package.distribution, composer.request.inventory)
        self.natives = {
            each.module: each.path
            for each in self.offer.natives
            if each.module and composer.request.excuse_for(each.module) is None
        }
        self.alternatives = [m for group in composer.request.alternatives for m in group if m in self.natives]
        self.is_direct = package.role is Role.SUBJECT and 0 < len(self.natives) <= _MOST_ON_THEIR_OWN

    def first_scenario(self) -> Scenario | None:
        order = (*self.offer.packages, *self.offer.other_packages)
        if not order or self.is_direct:
            return None
        return replace(self.composer.scenario(order), optional=self.offer.other_packages)

    def second_scenarios(self) -> list[Scenario]:
        lazy = self.lazy()
        if self.package.is_own and len(lazy) <= _MOST_ON_THEIR_OWN:
            return [self.composer.scenario([module]) for module in lazy]
        return [self.batch(order) for order in [lazy, lazy[::-1]][: 1 + self.package.is_own] if order]

    def first(self) -> Outcome | None:
        scenario = self.first_scenario()
        return self.runs.outcome(scenario) if scenario else None

    def base(self) -> tuple[str, ...]:
        first = self.first()
        if first is None:
            return self.offer.packages
        return tuple(module for module in first.scenario.order if module not in first.attempt.skipped)

    def lazy(self) -> list[str]:
        first = self.first()
        if first and not first.passed and first.attempt.phase is Phase.IMPORT:
            return []
        loaded = set(first.attempt.loaded) - set(first.attempt.failed_loads) if first else set()
        known = {*self.alternatives, *(self.base() if first else ())}
        return [module for module, path in self.natives.items() if path not in loaded and module not in known]

    def batch(self, modules: Sequence[str]) -> Scenario:
        scenario = replace(self.composer.scenario([*self.base(), *modules]), optional=tuple(modules))
        first = self.first()
        return replace(scenario, exercises=(), ending=Ending.ABRUPT) if first and first.failed else scenario

    def finish(self, found: Discovered) -> list[tuple[str, ...]]:
        """The groups of modules that move about as one."""
        base, lazy = self.base(), self.lazy()
        found.failures += [first for first in [self.first()] if first and first.failed]
        if not self.package.is_own:
            kept = self.without_failing(lazy, found.passed_over)
            return [(*base, *self.without_late_failures(kept, found.passed_over)), *((m,) for m in self.alternatives)]
        together: list[str] = []
        if len(lazy) > _MOST_ON_THEIR_OWN:
            together = self.without_failing(self.without_failing(lazy, {})[::-1], {})[::-1]
        apart = self.tried_apart(
            [*(each for each in lazy if each not in together), *self.alternatives], together, found
        )
        is_implied = not together and all(any(f"{m}.".startswith(f"{each}.") for m in apart) for each in base)
        return [() if is_implied else (*base, *together), *((module,) for module in apart)]

    def without_failing(self, modules: list[str], reasons: dict[str, str]) -> list[str]:
        """Those that import one after another."""
        for fatal in range(_MOST_FATAL + 1):
            if not modules:
                return []
            attempt = self.runs.run([self.batch(modules)])[0].attempt
            failed = dict(attempt.skipped)
            if attempt.status is not Status.PASS and attempt.phase is Phase.IMPORT and attempt.module in modules:
                failed[attempt.module or ""] = attempt.detail
            if not failed:
                return modules
            if fatal == _MOST_FATAL:
                failed = dict.fromkeys(modules, "too many of the package's other modules failed") | failed
            reasons.update(failed)
            modules = [module for module in modules if module not in failed]
        return modules

    def without_late_failures(self, modules: list[str], reasons: dict[str, str]) -> list[str]:
        """A module that the package never loads may break its exercise or its exit, as a second build of one does."""

        def always_fails(chosen: Sequence[str]) -> bool:
            scenario = self.batch(chosen)
            return self.runs.run([scenario])[0].failed and self.runs.run([scenario], 3)[0].failures >= 3

        while modules and always_fails(modules) and not always_fails(()):
            module = shrink(modules, always_fails)[-1]
            reasons[module] = (
                f"with it, the package fails later: {self.runs.outcome(self.batch(modules)).attempt.detail}"
            )
            modules = [each for each in modules if each != module]
        return modules

    def tried_apart(self, modules: list[str], working: list[str], found: Discovered) -> list[str]:
        """Learns which of them need a sibling first. One that still fails stays, to be reported."""
        outcomes = self.runs.run([self.composer.scenario([module]) for module in modules])
        failing = {m: each.attempt for m, each in zip(modules, outcomes, strict=True) if _cannot_import(each.attempt)}
        siblings = [*self.base(), *working, *(m for m in modules if m not in failing and m not in self.alternatives)]
        while helped := [module for module in failing if self.find_prerequisites(module, siblings, found)]:
            siblings += [module for module in helped if module not in self.alternatives]
            failing = {module: attempt for module, attempt in failing.items() if module not in helped}
        if self.package.role is Role.WHEEL and len(self.natives) > _FEW and len(failing) < len(self.natives):
            raising = {m: each.detail for m, each in failing.items() if each.status is Status.EXCEPTION}
            found.passed_over.update(raising)  # many packages ship a module that needs something optional
        return [module for module in modules if module not in found.passed_over]

    def find_prerequisites(self, module: str, siblings: list[str], found: Discovered) -> bool:
        composer = replace(self.composer, prerequisites=found.prerequisites)
        others = [each for each in siblings if not f"{module}.".startswith(f"{each}.")]

        def imports_after(earlier: Sequence[str]) -> bool:
            return not _cannot_import(self.runs.run([composer.scenario([*earlier, module])])[0].attempt)

        if not others or not imports_after(others):
            return False
        needed = shrink(others, imports_after)
        # A fault that strikes only now and then is no need of a sibling.
        if self.runs.run([self.composer.scenario([module])], 3)[0].failures < 3:
            return False
        found.prerequisites[module] = needed
        return True


def _cannot_import(attempt: Attempt) -> bool:
    return attempt.status.is_fault and attempt.phase is Phase.IMPORT
