"""Lists the programs that a pass vouches for. Pure: the engine runs this list, and the gate holds evidence to it."""

from collections.abc import Iterator, Sequence
from itertools import chain, permutations

from coimport.model.programs import Entry, Partner, Program, Roster, Terms
from coimport.model.scenarios import Ending

# A fault that strikes 1 time in 5 survives this many runs under 1 time in 100.
RUNS_OF_THE_WHOLE_CELL = 21
_MOST_ENTRIES_IN_PAIRS = 6


def promised_programs(roster: Roster, terms: Terms) -> list[Program]:
    """Return each program once, the smallest first."""
    programs = chain(
        alone(roster, terms),
        _beside_each_partner(roster, terms),
        _together(roster, terms),
        _other_endings(roster, terms),
        _whole_cell(roster, terms),
        _tests(roster, terms),
        _libraries(roster),
    )
    return list(dict.fromkeys(programs))


def alone(roster: Roster, terms: Terms) -> Iterator[Program]:
    for entry in roster.entries:
        is_exercised = entry.is_exercised and not entry.exercise_needs_more
        yield Program((entry.module,), apart=entry.distribution, is_exercised=is_exercised, runs=terms.repeat)
        if entry.exercise_needs_more:
            yield Program((entry.module,), runs=terms.repeat)
    for partner in roster.partners:
        yield Program(partner.modules, runs=terms.repeat)


def _beside_each_partner(roster: Roster, terms: Terms) -> Iterator[Program]:
    for entry in roster.entries:
        for partner in _partners_of(entry.distribution, roster):
            before, after = (entry.module, *partner.modules), (*partner.modules, entry.module)
            yield Program(before, is_exercised=entry.is_exercised, runs=terms.repeat)
            yield Program(after, is_exercised=entry.is_exercised, runs=terms.repeat)
            if partner.has_exercise:
                yield Program(after, works_first=partner.modules, is_exercised=entry.is_exercised, runs=terms.repeat)


def _together(roster: Roster, terms: Terms) -> Iterator[Program]:
    """Each wheel's modules forwards and backwards, and each wheel before and after each other one."""
    wheels = _modules_by_wheel(roster.entries)
    for wheel, modules in wheels.items():
        orders = [modules, modules[::-1]] if len(modules) > 1 else []
        if len(modules) <= _MOST_ENTRIES_IN_PAIRS:  # a third import can hide a crash
            orders += permutations([entry.module for entry in _exercised(wheel, roster)], 2)
        for order in orders:
            yield Program(order, runs=terms.repeat)
    for first, second in permutations(wheels.values(), 2):
        yield Program((*first, *second), runs=terms.repeat)


def _other_endings(roster: Roster, terms: Terms) -> Iterator[Program]:
    wheels = _modules_by_wheel(roster.entries)
    for wheel, modules in wheels.items():
        partners = _modules_of(_partners_of(wheel, roster))
        order = (*modules, *partners)
        if terms.can_fork:  # a partner may set up what the fork or the exit relies on
            yield Program(modules, forks=True, runs=terms.repeat)
        for ending in terms.endings:
            if ending is not Ending.ALIVE:
                yield Program(modules, ending=ending, runs=terms.repeat)
                yield Program(order, ending=ending, runs=terms.repeat)
                yield Program((*partners, *modules), ending=ending, runs=terms.repeat)
        # A library is closed beside the wheel that ships it. A partner's is closed beside every wheel.
        for library in roster.to_close:
            if library.distribution == wheel or library.distribution not in wheels:
                yield Program(order, unload=library.file, runs=terms.repeat)


def _whole_cell(roster: Roster, terms: Terms) -> Iterator[Program]:
    if not roster.entries:
        return
    own = [entry.module for entry in roster.entries]
    forwards = (*own, *_modules_of(roster.partners))
    backwards = (*_modules_of(roster.partners[::-1]), *own[::-1])
    for order in (forwards, backwards):
        # A call may set up what a fork or the exit relies on.
        yield Program(order, is_exercised=False, forks=terms.can_fork, runs=terms.repeat)
        if terms.can_fork:
            yield Program(order, forks=True, runs=terms.repeat)
        yield Program(order, runs=max(terms.repeat, RUNS_OF_THE_WHOLE_CELL))


def _tests(roster: Roster, terms: Terms) -> Iterator[Program]:
    if not terms.has_tests:
        return
    yield Program((), runs_tests=True)
    if partners := _modules_of(roster.partners):
        yield Program(partners, works_first=partners, runs_tests=True)
        yield Program((*(entry.module for entry in roster.entries), *partners), runs_tests=True)


def _libraries(roster: Roster) -> Iterator[Program]:
    for library in roster.unloaded:
        yield Program((), apart=library.distribution, load=library.file)


def _partners_of(wheel: str, roster: Roster) -> list[Partner]:
    return [partner for partner in roster.partners if not partner.needed_by or wheel in partner.needed_by]


def _exercised(wheel: str, roster: Roster) -> list[Entry]:
    """Leave out a package that the modules inside it import anyway."""
    return [entry for entry in roster.entries if entry.distribution == wheel and entry.is_exercised]


def _modules_of(partners: Sequence[Partner]) -> tuple[str, ...]:
    return tuple(chain(*(partner.modules for partner in partners)))


def _modules_by_wheel(entries: Sequence[Entry]) -> dict[str, tuple[str, ...]]:
    wheels: dict[str, tuple[str, ...]] = {}
    for entry in entries:
        wheels[entry.distribution] = (*wheels.get(entry.distribution, ()), entry.module)
    return wheels
