"""Turns a list of modules, or a promised program, into a scenario."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from coimport.engine.exercises import packages_imported_by
from coimport.engine.request import Request
from coimport.model.programs import Program
from coimport.model.scenarios import Ending, Exercise, Scenario
from coimport.rules.evidence.frames import distribution_of_module


@dataclass(frozen=True)
class Composer:
    """Makes scenarios that keep clear of what is known to fail alone, so that each fault is told once."""

    request: Request
    prerequisites: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # siblings that a module needs first
    alternatives: tuple[tuple[str, ...], ...] = ()  # builds of one module, of which a process has only one
    unexercised: frozenset[str] = frozenset()  # modules whose exercise fails alone
    dying: frozenset[str] = frozenset()  # modules that fail at shutdown alone
    spared: frozenset[str] = frozenset()  # libraries whose freed memory is misused at exit, which is excused

    def scenario(self, modules: Iterable[str], ending: Ending = Ending.ALIVE) -> Scenario:
        """Import the modules and run their exercises. A package's exercise runs with any module inside it."""
        scenario = self.completed(Scenario(tuple(modules), ending=ending))
        exercises = []
        for name in dict.fromkeys(name for module in scenario.order for name in with_parents(module)):
            if exercise := self.request.exercises.get(name) or self.request.profile_exercise(name):
                exercises.append(exercise)
        return self.clear_of_lone_faults(replace(scenario, exercises=tuple(exercises)))

    def of_program(self, program: Program) -> Scenario:
        scenario = self.scenario(program.order, program.ending)
        exercises = scenario.exercises
        if not program.is_exercised:  # the partner's still run
            own, inventory = self.request.subjects, self.request.inventory
            exercises = tuple(one for one in exercises if distribution_of_module(one.module, inventory) not in own)
        if len(program.only) > 1:
            exercises = tuple(one for one in exercises if not self._is_a_partners_that_needs_more(one, program.only))
        return replace(
            scenario,
            exercises=exercises,
            only=program.only,
            works_first=program.works_first,
            apart=program.apart,
            load=program.load or None,
            unload=program.unload or None,
            forks=program.forks,
        )

    def _is_a_partners_that_needs_more(self, exercise: Exercise, installed: Sequence[str]) -> bool:
        inventory = self.request.inventory
        if distribution_of_module(exercise.module, inventory) in self.request.subjects:
            return False
        needed = {distribution_of_module(package, inventory) for package in packages_imported_by(exercise)}
        return not needed <= {"", *self.request.with_requirements(installed)}

    def completed(self, scenario: Scenario) -> Scenario:
        """Add the siblings that its modules need, and keep only the first of several builds."""
        order: list[str] = []
        for module in scenario.order:
            order += self._with_prerequisites(module)
        order = list(dict.fromkeys(order))
        stand_ins: list[tuple[str, str]] = []
        for group in self.alternatives:
            if chosen := next((module for module in order if module in group), None):
                stand_ins += [(other, chosen) for other in group if other != chosen]
                order = [module for module in order if module == chosen or module not in group]
        return replace(scenario, order=tuple(order), stand_ins=tuple(stand_ins))

    def variant(self, original: Scenario, order: Iterable[str]) -> Scenario:
        """Return the same scenario with other imports, and no exercise that it did not have."""
        made = self.completed(replace(original, order=tuple(order)))
        if made.order == original.order:
            return original
        names = {name for module in made.order for name in with_parents(module)}
        exercises = tuple(exercise for exercise in original.exercises if exercise.module in names)
        works_first = tuple(module for module in made.order if module in original.works_first)
        if works_first == made.order and not original.command:
            works_first = ()
        return replace(made, exercises=exercises, works_first=works_first, optional=())

    def clear_of_lone_faults(self, scenario: Scenario) -> Scenario:
        exercises = tuple(exercise for exercise in scenario.exercises if exercise.module not in self.unexercised)
        ending = scenario.ending if self.dying.isdisjoint(scenario.order) else Ending.ABRUPT
        return replace(scenario, exercises=exercises, ending=ending, spared=self.spared)

    def _with_prerequisites(self, module: str) -> list[str]:
        order = []
        for earlier in self.prerequisites.get(module, ()):
            order += self._with_prerequisites(earlier)
        return [*order, module]


def with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]
