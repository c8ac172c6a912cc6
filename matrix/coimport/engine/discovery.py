"""Finds the modules to import for each package, by trying what its files offer."""

from collections.abc import Sequence
from dataclasses import replace

from coimport.engine.candidates import candidates_of, native_modules
from coimport.engine.composer import Composer
from coimport.engine.discovered import Discovered
from coimport.engine.entries import find_entries, find_entries_skipped_beside_partners
from coimport.engine.orders import Unit, shrink
from coimport.engine.promise import RUNS_OF_THE_WHOLE_CELL
from coimport.engine.request import Package, Request, Role
from coimport.engine.runs import Outcome, Runs
from coimport.engine.siblings import Siblings
from coimport.model.attempts import Phase, Status
from coimport.model.records import Excuse
from coimport.model.scenarios import Ending, Scenario

_FEW = 3  # in a wheel with no more native modules than this, none is taken to be optional
_MOST_ON_THEIR_OWN = 6
_MOST_FATAL = 12
_RUNS_WITHOUT_THE_RELEASE = 10


def discover(runs: Runs, request: Request) -> Discovered:
    """Import each package, and then each native module that it did not load itself."""
    found = Discovered(Composer(request, alternatives=request.alternatives))
    searches = {}
    for package in request.packages:
        if not package.modules and package.role is not Role.SUBJECT:
            searches[package.distribution.name] = _Search(runs, found, package)
    # Side by side first. Each search then finds its usual runs in the log.
    runs.run([search.first_scenario for search in searches.values() if search.first_scenario])
    runs.run([scenario for search in searches.values() for scenario in search.second_scenarios()])
    for package in request.packages:
        name = package.distribution.name
        groups: list[tuple[str, ...]]
        if package.role is Role.SUBJECT:
            groups = [(entry.module,) for entry in find_entries(runs, found, package)]
        else:
            groups = [package.modules] if package.modules else searches[name].finish()
        claimed = {unit.modules for unit in found.units}  # two distributions can claim one package
        found.units += [Unit(group, name, package.role) for group in groups if group and group not in claimed]
    for entry in find_entries_skipped_beside_partners(runs, found):
        found.units.append(Unit((entry.module,), entry.distribution, Role.SUBJECT))
    return found


class _Search:
    """For a package that is not part of a release, whose modules move about in groups."""

    def __init__(self, runs: Runs, found: Discovered, package: Package, apart: str = "") -> None:
        self.runs, self.found, self.package, self.apart = runs, found, package, apart
        request = found.composer.request
        self.offer = candidates_of(package.distribution, request.inventory)
        self.natives = native_modules(self.offer, request)
        self.alternatives = [module for group in request.alternatives for module in group if module in self.natives]
        order = (*self.offer.packages, *self.offer.other_packages)
        self.first_scenario = None
        if order:
            self.first_scenario = replace(self.scenario(order), optional=self.offer.other_packages)

    def scenario(self, modules: Sequence[str]) -> Scenario:
        return replace(self.found.composer.scenario(modules), apart=self.apart)

    def second_scenarios(self) -> list[Scenario]:
        lazy = self.lazy()
        if not lazy:
            return []
        if not self.package.is_own:
            return [self.batch(lazy)]
        if len(lazy) <= _MOST_ON_THEIR_OWN:
            return [self.scenario([module]) for module in lazy]
        return [self.batch(lazy), self.batch(lazy[::-1])]

    def first(self) -> Outcome | None:
        return self.runs.outcome(self.first_scenario) if self.first_scenario else None

    def base(self) -> tuple[str, ...]:
        """List the packages that import."""
        first = self.first()
        if first is None:
            return ()
        return tuple(module for module in first.scenario.order if module not in first.attempt.skipped)

    def lazy(self) -> list[str]:
        """List the native modules that the packages do not load themselves."""
        first, loaded = self.first(), set()
        if first:
            if not first.passed and first.attempt.phase is Phase.IMPORT:
                return []
            loaded = set(first.attempt.loaded) - set(first.attempt.failed_loads)
        known = {*self.alternatives, *self.base()}
        lazy = [module for module, path in self.natives.items() if path not in loaded and module not in known]
        if self.package.role is Role.DEPENDENCY and self.base():  # users meet the inner ones through its package
            return [module for module in lazy if "." not in module and not module.startswith("_")]
        return lazy

    def batch(self, modules: Sequence[str]) -> Scenario:
        return replace(self.clear_of_own_faults([*self.base(), *modules]), optional=tuple(modules))

    def clear_of_own_faults(self, modules: Sequence[str]) -> Scenario:
        """Only import the modules, if the package fails later even without them."""
        scenario, first = self.scenario(modules), self.first()
        if first and first.failed:
            return replace(scenario, exercises=(), ending=Ending.ABRUPT)
        return scenario

    def finish(self) -> list[tuple[str, ...]]:
        """Return the groups of modules that move about as one."""
        base, lazy, first = self.base(), self.lazy(), self.first()
        if first and first.failed:
            self.found.failures.append(first.scenario)
        if not self.package.is_own:
            return [self.with_what_the_release_breaks(self.usable()), *_singly(self.alternatives)]
        together: list[str] = []
        if len(lazy) > _MOST_ON_THEIR_OWN:
            forwards = self.without_failing(lazy, {})
            backwards = self.without_failing(forwards[::-1], {})
            together = backwards[::-1]
        apart = self.tried_apart([module for module in (*lazy, *self.alternatives) if module not in together], together)
        is_implied = all(any(f"{module}.".startswith(f"{package}.") for module in apart) for package in base)
        if is_implied and not together:
            return _singly(apart)
        return [(*base, *together), *_singly(apart)]

    def usable(self) -> tuple[str, ...]:
        """List the modules of somebody else's package that work together."""
        kept = self.without_late_failures(self.without_failing(self.lazy(), self.found.passed_over))
        return (*self.base(), *kept)

    def with_what_the_release_breaks(self, usable: tuple[str, ...]) -> tuple[str, ...]:
        """Leave a partner's module out only if it also fails without the release. Else it stays, to be reported."""
        first = self.first()
        left_out = {*self.lazy(), *(first.attempt.skipped if first else ())}.difference(usable)
        if not left_out or not self.found.composer.request.is_release:
            return usable
        without = _Search(self.runs, Discovered(self.found.composer), self.package, self.package.distribution.name)
        wanted = without.reliably_usable(left_out)
        broken = left_out.intersection(wanted)
        if not broken:
            return usable
        # A module may only have lost its place to a sibling, which needs something that the release brings along.
        if self.runs.until_failure(self.clear_of_own_faults(wanted), RUNS_OF_THE_WHOLE_CELL).passed:
            return usable
        for module in broken:
            self.found.passed_over.pop(module, None)
        for tried in list(self.found.excused):
            attempt = self.runs.outcome(tried).attempt
            culprits = [attempt.module] if attempt.phase is Phase.IMPORT else tried.order
            if broken.intersection(culprits):
                del self.found.excused[tried]
        return wanted

    def reliably_usable(self, doubtful: set[str]) -> tuple[str, ...]:
        """Do as `usable`, but do not take a lucky run of a doubtful module for a sign that it works."""
        if self.first_scenario:
            first = self.runs.run_one(self.first_scenario)
            if not first.passed and first.attempt.phase is Phase.IMPORT:
                return ()
        usable = self.usable()
        lazy = [module for module in usable if module not in self.base()]
        if doubtful.isdisjoint(lazy):
            return usable
        for attempt in self.runs.run_one(self.batch(lazy), _RUNS_WITHOUT_THE_RELEASE).attempts:
            failed = {*attempt.skipped, attempt.module}
            usable = tuple(module for module in usable if module not in lazy or module not in failed)
        return usable

    def without_failing(self, modules: list[str], reasons: dict[str, str]) -> list[str]:
        """Return those that import one after another, and note why each other one does not."""
        for fatal in range(_MOST_FATAL + 1):
            if not modules:
                return []
            outcome = self.runs.run_one(self.batch(modules))
            attempt = outcome.attempt
            if outcome.failed and self.package.is_own and not self.runs.run_one(outcome.scenario, 3).always_failed:
                self.found.failures.append(outcome.scenario)  # it may never strike again
            failed = {module: str(error) for module, error in attempt.skipped.items()}
            if attempt.status is not Status.PASS and attempt.phase is Phase.IMPORT and attempt.module in modules:
                failed[attempt.module] = attempt.detail
                self.found.excused[outcome.scenario] = Excuse.PEERS_UNUSED_MODULE
            if not failed:
                return modules
            if fatal == _MOST_FATAL:
                failed = dict.fromkeys(modules, "too many of the package's other modules failed") | failed
            reasons.update(failed)
            modules = [module for module in modules if module not in failed]
        return modules

    def without_late_failures(self, modules: list[str]) -> list[str]:
        """A module that the package never loads may break its exercise or its exit, as a second build of one does."""

        def always_fails(chosen: Sequence[str]) -> bool:
            scenario = self.batch(chosen)
            if not (self.runs.run_one(scenario).failed and self.runs.run_one(scenario, 3).always_failed):
                return False
            if chosen:
                self.found.excused[scenario] = Excuse.PEERS_UNUSED_MODULE
            return True

        while modules and always_fails(modules) and not always_fails(()):
            culprit = shrink(modules, always_fails)[-1]
            detail = self.runs.outcome(self.batch(modules)).attempt.detail
            self.found.passed_over[culprit] = f"with it, the package fails later: {detail}"
            modules = [module for module in modules if module != culprit]
        return modules

    def tried_apart(self, modules: list[str], working: list[str]) -> list[str]:
        """Try each on its own. One that fails for no good reason stays, to be reported."""
        first = self.first()
        loaded = [module for module, path in self.natives.items() if first and path in first.attempt.names]
        siblings = Siblings(self.runs, self.found, self.natives, loaded)
        failing = siblings.sort_out(modules, [*self.base(), *working])
        if len(self.natives) > _FEW and len(failing) < len(self.natives):
            for module, attempt in failing.items():  # many packages ship a module that needs something optional
                if attempt.status is Status.EXCEPTION and attempt.phase is Phase.IMPORT:
                    self.found.passed_over[module] = attempt.detail
        return [module for module in modules if module not in self.found.passed_over]


def _singly(modules: Sequence[str]) -> list[tuple[str, ...]]:
    return [(module,) for module in modules]
