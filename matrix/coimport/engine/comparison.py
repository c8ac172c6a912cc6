"""Faults that end nothing: what a process does otherwise than each of its packages does alone. Pure."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from coimport.model.binaries import Inventory
from coimport.model.libraries import file_name
from coimport.model.scenarios import Attempt, Phase, Scenario, Status, Step
from coimport.scan.process import Process, process_of
from coimport.support.words import some


@dataclass(frozen=True)
class Baselines:
    attempts: tuple[Attempt, ...]
    inventory: Inventory

    def judge(self, scenario: Scenario, attempt: Attempt) -> Attempt:
        if attempt.status in (Status.PASS, Status.EXCEPTION, Status.HANG, Status.EARLY_EXIT):
            # A parent that fails or waits after its child has died is only the consequence.
            new = [each for each in attempt.incidents if signature(each) not in self._usual_incidents]
            causes = [each for each in new if attempt.status is Status.PASS or each.status is Status.CRASH]
            if causes:
                return replace(causes[0], incidents=tuple(causes), tests=attempt.tests, seconds=attempt.seconds)
        if attempt.status is Status.EXCEPTION and (changed := next(self._other_exceptions(attempt), None)):
            after, _, usual = changed.detail.partition(", ")
            if changed.module == attempt.module and attempt.detail.startswith(f"{after}:"):
                return replace(attempt, detail=f"{attempt.detail} ({usual})")
        if attempt.status is not Status.PASS or scenario.command:
            return attempt
        wrong = self._mistranslated(attempt) if scenario.tests_translators and not scenario.traced else iter(())
        searches = (self._failed_loads(attempt), self._lost_names(attempt), self._other_exceptions(attempt), wrong)
        return next((fault for search in searches for fault in search), attempt)

    @functools.cached_property
    def _usual_incidents(self) -> set[tuple[object, ...]]:
        return {signature(incident) for each in self.attempts for incident in each.incidents}

    @functools.cached_property
    def _usual_names(self) -> dict[str, set[str]]:
        usual: dict[str, set[str]] = {}
        for path, names in (item for each in self.attempts for item in each.names.items()):
            usual[path] = usual.get(path, set(names.split())) & set(names.split())
        return usual

    @functools.cached_property
    def _process(self) -> Process:
        return process_of(self.inventory)

    def _failed_loads(self, attempt: Attempt) -> Iterator[Attempt]:
        for path, error in attempt.failed_loads.items():
            loads_alone = any(path in each.loaded for each in self.attempts)
            if loads_alone and not any(path in each.failed_loads for each in self.attempts):
                yield self._in_binary(attempt, path, f"{error} (the package hid this error)")

    def _lost_names(self, attempt: Attempt) -> Iterator[Attempt]:
        for path, names in attempt.names.items():
            if lost := sorted(self._usual_names.get(path, set()).difference(names.split())):
                yield self._in_binary(attempt, path, f"missing from {file_name(path)}: {some(lost)}")

    def _in_binary(self, attempt: Attempt, path: str, detail: str) -> Attempt:
        usual = (step for each in (attempt, *self.attempts) for step in each.steps if path in step.loaded)
        return _failing(attempt, next(usual, Step(Phase.IMPORT, "")), detail, path)

    def _other_exceptions(self, attempt: Attempt) -> Iterator[Attempt]:
        """Only the first difference counts, and only on the same line. After it the two runs take different paths."""
        for step in (step for step in attempt.steps if step.raised):
            usual = [s.raised for each in self.attempts for s in each.steps if s.raised and s.module == step.module]
            pairs = zip(usual[0], step.raised, strict=False) if usual and step.raised not in usual else ()
            for alone, here in [pair for pair in pairs if pair[0] != pair[1]][:1]:
                (before, _, line), (after, _, same_line) = alone.partition(" "), here.partition(" ")
                if line == same_line:
                    yield _failing(attempt, step, f"{after}, but alone it is {before}")

    def _mistranslated(self, attempt: Attempt) -> Iterator[Attempt]:
        """A translator may do as it likes with its own wheel's exceptions, and those of wheels built on it."""
        binaries = {each.path: each for each in self.inventory.binaries}
        for wrong in (each for each in attempt.mistranslations if each.library in binaries):
            owner = binaries[wrong.library].distribution
            for step, user in ((s, binaries[path]) for s in attempt.steps for path in s.loaded if path in binaries):
                if wrong.internals_id in user.pybind11_ids and not self._process.are_related(owner, user.distribution):
                    detail = f"{wrong.raised}, but alone it is {wrong.expected}"
                    yield _failing(attempt, Step(Phase.EXERCISE, user.module or step.module), detail)


def signature(attempt: Attempt) -> tuple[object, ...]:
    """What tells one failure of a child or a thread from another."""
    if attempt.status is Status.EXCEPTION:
        return attempt.status, re.split("[,:]| from ", attempt.detail)[0], attempt.python_files[:1]
    frames = (frame for stack in attempt.stacks[:1] for frame in stack.frames if not frame.library.startswith("/"))
    return attempt.status, attempt.detail, next(frames, None)


def is_alike(attempt: Attempt, failure: Attempt) -> bool:
    """Damaged memory can end a process in several ways, but an exception is told by its type and its place."""
    if failure.status is not Status.EXCEPTION or attempt.status is not Status.EXCEPTION:
        return attempt.status is failure.status
    same_place = attempt.module == failure.module or (failure.extension and attempt.extension == failure.extension)
    return signature(attempt)[1] == signature(failure)[1] and bool(same_place)


def is_incident(attempt: Attempt) -> bool:
    return any(each.detail == attempt.detail for each in attempt.incidents)


def _failing(attempt: Attempt, step: Step, detail: str, extension: str | None = None) -> Attempt:
    failed = replace(attempt, status=Status.EXCEPTION, detail=detail, timeline=())
    return replace(failed, phase=step.phase, module=step.module or None, extension=extension)
