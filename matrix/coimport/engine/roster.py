"""Gathers who takes part in a release's programs."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from coimport.engine.composer import Composer
from coimport.engine.discovered import Discovered
from coimport.engine.orders import Unit
from coimport.engine.promise import pairs
from coimport.engine.request import Request, Role
from coimport.engine.runs import Outcome
from coimport.model.libraries import is_plain_library
from coimport.model.programs import Library, Partner, Program, Roster
from coimport.rules.evidence.frames import SYSTEM, culprit_at
from coimport.scan.facts import module_without_entry


def roster_of(found: Discovered, units: Sequence[Unit], composer: Composer) -> Roster:
    request = composer.request
    partners = []
    for unit in units:
        if unit.is_peer:
            has_exercise = bool(composer.scenario(unit.modules).exercises)
            needed_by = _subjects_that_require(unit.distribution, request) if unit.role is Role.DEPENDENCY else ()
            partners.append(Partner(unit.distribution, unit.modules, has_exercise, needed_by))
    owners = {binary.path: binary.distribution for binary in request.inventory.binaries}
    to_close = tuple(Library(path, owners[path]) for path in request.unload)
    return Roster(tuple(found.entries), tuple(partners), to_close=to_close)


def borrowers(roster: Roster, request: Request, outcomes: Mapping[Program, Outcome | None]) -> tuple[str, ...]:
    """List the wheels whose program with one partner brings in a third package, which neither declares."""
    owner_of = functools.cache(lambda file: culprit_at(file, request.inventory).distribution)
    wheels = []
    for program in pairs(roster, request.terms):
        if outcome := outcomes.get(replace(program, only=())):
            used = set(map(owner_of, [*outcome.attempt.loaded, *outcome.attempt.origins.values()]))
            if not used <= {SYSTEM, *request.with_requirements(program.only)}:
                wheels.append(program.only[0])
    return tuple(dict.fromkeys(wheels))


def unloaded_libraries(request: Request, outcomes: Iterable[Outcome]) -> tuple[Library, ...]:
    """List the libraries that the release bundles, and that no program has loaded."""
    loaded: set[str] = set()
    for outcome in outcomes:
        loaded.update(outcome.attempt.loaded)
    libraries = []
    for binary in request.inventory.binaries:
        if not request.is_subject(binary.distribution) or binary.module or module_without_entry(binary):
            continue  # to load a broken module as a library would make it look tested
        if is_plain_library(binary.path) and binary.path not in loaded:
            libraries.append(Library(binary.path, binary.distribution))
    return tuple(dict.fromkeys(libraries))


def _subjects_that_require(name: str, request: Request) -> tuple[str, ...]:
    subjects = [package.distribution for package in request.packages if package.role is Role.SUBJECT]
    return tuple(subject.name for subject in subjects if name in subject.requires)
