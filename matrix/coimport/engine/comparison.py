"""Reads a run against what each package does alone, to find the faults that end nothing. Pure."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from coimport.engine.exception_types import changed_exceptions
from coimport.engine.likeness import dies_at_shutdown, is_anonymous, signature
from coimport.engine.told import Told, already_told
from coimport.model.attempts import Attempt, Phase, Status, Step
from coimport.model.faults import Damage, ExerciseCutShort, HiddenError, LostNames, OtherException, Within
from coimport.model.libraries import file_name
from coimport.model.scenarios import Scenario
from coimport.rules import all_rules
from coimport.rules.evidence.case import Seen
from coimport.rules.evidence.frames import culprit_at


@dataclass(frozen=True)
class Baselines:
    alone: Seen  # the runs of each package on its own
    told: tuple[Told, ...] = ()  # faults that are let off, and must hide no other
    by_chance: frozenset[tuple[str, int]] = frozenset()  # lines of exercises whose exception varies by itself
    measures: tuple[Scenario, ...] = ()  # the scenarios of `alone`, to run again
    varying: frozenset[tuple[str, str]] = frozenset()  # native modules, and names that they do not always have alone
    loadable: frozenset[str] = frozenset()  # libraries that load without a partner, when they are tried for that
    _judged: dict[int, tuple[Attempt, Attempt]] = field(default_factory=dict, init=False, compare=False)

    def judge(self, scenario: Scenario, attempt: Attempt) -> Attempt:
        """Return the run as its first fault that is not yet accounted for, or else as a pass."""
        if id(attempt) not in self._judged:
            self._judged[id(attempt)] = attempt, self._judge(scenario, attempt)  # holding it keeps its id unique
        return self._judged[id(attempt)][1]

    def told_as(self, fault: Attempt, scenario: Scenario) -> Told | None:
        return already_told(fault, scenario, self.told, self.alone)

    def _judge(self, scenario: Scenario, attempt: Attempt) -> Attempt:
        let_off = []
        if dies_at_shutdown(attempt) and self.told_as(attempt, scenario):
            let_off.append(attempt)
            attempt = replace(attempt, status=Status.PASS, how=None, phase=None, sign=None, stacks=(), timeline=())
        for fault in self._faults_inside(scenario, attempt):
            if not self.told_as(fault, scenario):
                return replace(fault, tests=attempt.tests, seconds=attempt.seconds, seed=attempt.seed)
            let_off.append(fault)
        return replace(self._with_usual_exception(attempt), let_off=tuple(let_off))

    def _faults_inside(self, scenario: Scenario, attempt: Attempt) -> Iterator[Attempt]:
        if attempt.status in (Status.EXCEPTION, Status.HANG, Status.EARLY_EXIT):
            # A parent that fails or waits after its child has died is only the consequence.
            for incident in attempt.incidents:
                if incident.status is Status.CRASH:
                    yield incident
        if attempt.status not in (Status.PASS, Status.NOT_APPLICABLE):
            return
        yield from self._counted(scenario, attempt.incidents)
        if not scenario.command:
            yield from self._quiet_faults(scenario, attempt)
        for process in attempt.processes:
            for fault in self._quiet_faults(scenario, process):
                # The tests bring in other packages, which the release does not answer for.
                file = fault.how.file if isinstance(fault.how, Damage) else fault.extension
                if file and culprit_at(file, self.alone.inventory).distribution in self.alone.release:
                    yield fault

    def _counted(self, scenario: Scenario, incidents: Sequence[Attempt]) -> Iterator[Attempt]:
        """Note how often each struck. One in other words than those told comes first, as the likelier to be new."""
        told_words = [told.how for told in self.told]
        times = Counter((incident.process, signature(incident)) for incident in incidents)
        for incident in sorted(incidents, key=lambda incident: incident.how in told_words):
            # These strike as often as the program forks, or starts a Python that imports the peer.
            follows_the_program = incident.within is Within.FORK_HANDLER and not is_anonymous(incident)
            if follows_the_program or (scenario.command and incident.within in (Within.CHILD, Within.SCRIPT)):
                yield incident
            else:
                yield replace(incident, times=times[incident.process, signature(incident)])

    def _quiet_faults(self, scenario: Scenario, attempt: Attempt) -> Iterator[Attempt]:
        yield from self._failed_loads(attempt)
        yield from self._lost_names(attempt)
        yield from self._other_exceptions(attempt)
        yield from self._exercises_cut_short(attempt)
        this_run = self.alone.of(attempt)
        for rule in all_rules():
            yield from rule.notices(scenario, this_run)

    def _with_usual_exception(self, attempt: Attempt) -> Attempt:
        """Add, to an exception that nothing caught, the one that the same line raises alone."""
        if attempt.error:
            for changed in self._other_exceptions(attempt):
                how = changed.how
                if changed.module != attempt.module:
                    continue
                if isinstance(how, OtherException) and how.short_name == attempt.error.type:
                    return replace(attempt, how=replace(how, uncaught=attempt.error))
        return attempt

    def _failed_loads(self, attempt: Attempt) -> Iterator[Attempt]:
        for path, error in attempt.failed_loads.items():
            loads_alone = any(path in alone.loaded for alone in self.alone.attempts)
            fails_alone = any(path in alone.failed_loads for alone in self.alone.attempts)
            if path in self.loadable or (loads_alone and not fails_alone):
                step = self._step_that_loads(path, attempt)
                yield attempt.failing(HiddenError(error), step.phase, step.module, path)

    def _lost_names(self, attempt: Attempt) -> Iterator[Attempt]:
        for path in attempt.names:
            if lost := self.names_lost_by(path, attempt):
                step = self._step_that_loads(path, attempt)
                yield attempt.failing(LostNames(file_name(path), tuple(sorted(lost))), step.phase, step.module, path)

    def names_lost_by(self, path: str, attempt: Attempt) -> set[str]:
        lost = self._usual_names.get(path, set()).difference(attempt.names[path].split())
        lost.update(self._lost_members(path, attempt))
        return {name for name in lost if (path, name) not in self.varying}

    def _lost_members(self, path: str, attempt: Attempt) -> Iterator[str]:
        for moment, modules in enumerate((attempt.members, attempt.later_members)):
            for holder, members in modules.get(path, {}).items():
                usual = self._usual_members.get((moment, path, holder), set())
                for name in usual.difference(members.defined.split(), members.others.split()):
                    yield f"{holder}.{name}" if holder else name

    def _step_that_loads(self, path: str, attempt: Attempt) -> Step:
        for run in (attempt, *self.alone.attempts):
            for step in run.steps:
                if path in step.loaded:
                    return step
        return Step(Phase.IMPORT, "")

    def _other_exceptions(self, attempt: Attempt) -> Iterator[Attempt]:
        """Find each exercise's first difference. The others may only follow from it."""
        for step in attempt.steps:
            usual = self._usual_steps.get(step.module)
            if not usual:
                continue
            for change in changed_exceptions(step, usual):
                if (step.module, change.line) not in self.by_chance:
                    yield attempt.failing(change, step.phase, step.module)
                    break

    def _exercises_cut_short(self, attempt: Attempt) -> Iterator[Attempt]:
        for step in attempt.steps:
            for line in step.cut_short_at:
                usual = [alone for run in self.alone.attempts for alone in run.steps if alone.module == step.module]
                exercised = [alone for alone in usual if alone.phase is Phase.EXERCISE]
                if exercised and not any(line in alone.cut_short_at for alone in exercised):
                    failed = attempt.failing(ExerciseCutShort(line), step.phase, step.module)
                    yield replace(failed, status=Status.EARLY_EXIT)

    @functools.cached_property
    def _usual_steps(self) -> dict[str, list[Step]]:
        steps = defaultdict(list)
        for attempt in self.alone.attempts:
            for step in attempt.steps:
                if step.thrown or step.thrown_counts:
                    steps[step.module].append(step)
        return steps

    @functools.cached_property
    def _usual_names(self) -> dict[str, set[str]]:
        usual: dict[str, set[str]] = {}
        for attempt in self.alone.attempts:
            for path, names in attempt.names.items():
                defined = set(names.split())
                usual[path] = usual.get(path, defined) & defined
        return usual

    @functools.cached_property
    def _usual_members(self) -> dict[tuple[int, str, str], set[str]]:
        usual: dict[tuple[int, str, str], set[str]] = {}
        for attempt in self.alone.attempts:
            for moment, modules in enumerate((attempt.members, attempt.later_members)):
                for path, holders in modules.items():
                    for holder, members in holders.items():
                        defined = set(members.defined.split())
                        usual[moment, path, holder] = usual.get((moment, path, holder), defined) & defined
        return usual
