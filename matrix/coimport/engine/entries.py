"""Finds the ways into a release's wheel: its top-level packages, and the native modules that those do not load."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from coimport.engine.candidates import candidates_of, native_modules
from coimport.engine.discovered import Discovered
from coimport.engine.exercises import package_that_an_exercise_lacks
from coimport.engine.request import Package, Request
from coimport.engine.runs import Outcome, Runs
from coimport.engine.siblings import Siblings
from coimport.model.attempts import Phase
from coimport.model.programs import Entry
from coimport.model.records import Excuse
from coimport.model.scenarios import Scenario


def find_entries(runs: Runs, found: Discovered, package: Package) -> list[Entry]:
    """Add the wheel's entries to `found`, and return them."""
    request, name = found.composer.request, package.distribution.name
    offer = candidates_of(package.distribution, request.inventory)
    natives = native_modules(offer, request)
    tops = [top for top in offer.top_level if request.excuse_for(top) is None and top not in natives]
    entries: list[Entry] = []
    loaded: list[str] = []
    for top, outcome in zip(tops, runs.run([Scenario((top,), apart=name) for top in tops]), strict=True):
        inside = _loaded_by(top, outcome, natives)
        loaded += inside
        entries += _entries_of_package(top, inside, name, request)
        if outcome.failed:
            found.failures.append(outcome.scenario)
    lazy = [module for module in natives if module not in loaded]
    siblings = Siblings(runs, found, natives, loaded, apart=name)
    siblings.sort_out(lazy, [entry.module for entry in entries])
    entries += [Entry(module, name) for module in lazy if module not in found.passed_over]
    entries = _with_exercises(entries, runs, found)
    found.entries += entries
    return entries


def find_entries_skipped_beside_partners(runs: Runs, found: Discovered) -> list[Entry]:
    """A package may leave out a module when it sees a partner. Users can still import it, so it is an entry too."""
    request = found.composer.request
    files = {binary.module: binary.path for binary in request.inventory.binaries}
    covered = {entry.module for entry in found.entries}
    pairs = []
    for entry in found.entries:
        if entry.is_exercised and not covered.issuperset(entry.loads):
            for unit in found.units:
                if unit.is_peer:
                    pairs.append((entry, found.composer.scenario([*unit.modules, entry.module])))
    skipped = []
    for (entry, _), outcome in zip(pairs, runs.run([scenario for _, scenario in pairs]), strict=True):
        for module in entry.loads:
            was_tried = files[module] in (*outcome.attempt.names, *outcome.attempt.failed_loads)
            if outcome.passed and module not in covered and not was_tried:
                covered.add(module)
                skipped.append(Entry(module, entry.distribution))
    found.entries += skipped
    return skipped


def _loaded_by(package: str, outcome: Outcome, natives: Mapping[str, str]) -> list[str]:
    """List the native modules that come with a package. If it cannot be imported, no module inside it can."""
    attempt = outcome.attempt
    inside = [module for module in natives if module.startswith(f"{package}.")]
    if not outcome.passed and attempt.phase in (Phase.IMPORT, None):
        return sorted(inside, key=lambda module: natives[module] != attempt.extension)
    return [module for module in inside if natives[module] in attempt.names]


def _entries_of_package(package: str, inside: Sequence[str], distribution: str, request: Request) -> list[Entry]:
    """Importing a module that its package loads is importing the package. So one entry stands for them all.

    A module is still an entry of its own if it has an exercise, or another build.
    """
    alternatives = {module for group in request.alternatives for module in group}
    special = [module for module in inside if module in request.exercises or module in alternatives]
    if not special:
        return [Entry(inside[0] if len(inside) == 1 else package, distribution, tuple(inside))]
    return [Entry(special[0], distribution, tuple(inside)), *(Entry(module, distribution) for module in special[1:])]


def _with_exercises(entries: Sequence[Entry], runs: Runs, found: Discovered) -> list[Entry]:
    """Note which entries cannot run their exercises on their own, and add any other module that has one."""
    composer = found.composer
    complete = list(entries)
    for module in composer.request.exercises:
        owners = [entry for entry in entries if entry.module.partition(".")[0] == module.partition(".")[0]]
        is_covered = any(f"{entry.module}.".startswith(f"{module}.") for entry in complete)
        if owners and not is_covered and composer.request.has_module(owners[0].distribution, module):
            complete.append(Entry(module, owners[0].distribution))
    for index, entry in enumerate(complete):
        # Its exercise may use a module inside it, and count on that having been imported.
        if not entry.loads and any(other.module.startswith(f"{entry.module}.") for other in complete):
            complete[index] = replace(entry, is_exercised=False)
    exercised = [entry for entry in complete if entry.is_exercised]
    scenarios = [replace(composer.scenario([entry.module]), apart=entry.distribution) for entry in exercised]
    for entry, outcome in zip(exercised, runs.run(scenarios), strict=True):
        if package_that_an_exercise_lacks(outcome):
            complete[complete.index(entry)] = replace(entry, exercise_needs_more=True)
            found.excused[outcome.scenario] = Excuse.EXERCISE_NEEDS_MORE
    return complete
