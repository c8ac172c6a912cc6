"""Lists the programs that a pass vouches for. Pure: the engine runs this list, and the gate holds evidence to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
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
        _in_pairs(roster, terms),
        _without_partners(roster, terms),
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


def pairs(roster: Roster, terms: Terms) -> Iterator[Program]:
    """Each entry beside each partner, and each wheel before and after each other one. `only` names the two."""
    for entry in roster.entries:
        for partner in _partners_of(entry.distribution, roster):
            before, after = (entry.module, *partner.modules), (*partner.modules, entry.module)
            both = (entry.distribution, partner.distribution)
            program = Program(before, only=both, is_exercised=entry.is_exercised, runs=terms.repeat)
            yield program
            yield replace(program, order=after)
            if partner.has_exercise:
                yield replace(program, order=after, works_first=partner.modules)
    wheels = _modules_by_wheel(roster.entries)
    for first, second in permutations(wheels, 2):
        yield Program((*wheels[first], *wheels[second]), only=(first, second), runs=terms.repeat)


def _in_pairs(roster: Roster, terms: Terms) -> Iterator[Program]:
    """An environment for each pair takes time, so there are those only where a third package was used."""
    for program in pairs(roster, terms):
        yield replace(program, only=())
        if program.only[0] in roster.borrowers:
            yield from _where_its_exercises_can_run(program, roster)


def _where_its_exercises_can_run(program: Program, roster: Roster) -> Iterator[Program]:
    if any(entry.exercise_needs_more and entry.module in program.order for entry in roster.entries):
        yield replace(program, is_exercised=False)
        yield replace(program, only=())
    else:
        yield program


def _without_partners(roster: Roster, terms: Terms) -> Iterator[Program]:
    """A partner may set up what a fork or the exit relies on. If it is installed, the wheel itself may import it."""
    for wheel, modules in _modules_by_wheel(roster.entries).items():
        whole = Program(modules, only=(wheel,), runs=terms.repeat)
        programs = [whole, replace(whole, order=modules[::-1])] if len(modules) > 1 else []
        if len(modules) <= _MOST_ENTRIES_IN_PAIRS:  # a third import can hide a crash
            for order in permutations([entry.module for entry in _exercised(wheel, roster)], 2):
                programs.append(replace(whole, order=order))
        if terms.can_fork:
            programs.append(replace(whole, forks=True))
        programs += [replace(whole, ending=ending) for ending in terms.endings if ending is not Ending.ALIVE]
        for program in programs:
            yield from _where_its_exercises_can_run(program, roster)


def _other_endings(roster: Roster, terms: Terms) -> Iterator[Program]:
    wheels = _modules_by_wheel(roster.entries)
    for wheel, modules in wheels.items():
        partners = _modules_of(_partners_of(wheel, roster))
        order = (*modules, *partners)
        for ending in terms.endings:
            if ending is not Ending.ALIVE:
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
