"""What the runs amount to: records, gaps, and the state of every binary. Pure."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from coimport.engine.orders import Unit
from coimport.engine.request import Request, Role, with_parents
from coimport.engine.runs import Outcome
from coimport.hosts.base import EMULATOR_HINT
from coimport.model.binaries import Binary, Inventory
from coimport.model.findings import Gap
from coimport.model.ledger import LedgerEntry, State
from coimport.model.scenarios import Attempt, Exercise, Phase, ScenarioRecord, Status
from coimport.model.targets import Platform
from coimport.scan.facts import module_without_entry

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def record_of(outcome: Outcome, units: Sequence[Unit]) -> ScenarioRecord:
    scenario, attempt = outcome.scenario, outcome.attempt
    subjects = {m: unit.distribution for unit in units if unit.role is Role.SUBJECT for m in unit.modules}
    return ScenarioRecord(
        scenario.order,
        scenario.ending,
        attempt.status,
        len(outcome.attempts),
        outcome.failures,
        attempt.phase,
        attempt.detail,
        tuple(exercise.module for exercise in scenario.exercises),
        scenario.unload,
        next((subjects[module] for module in scenario.order if module in subjects), None),
        tuple(step for step in attempt.steps if step.module or step.loaded),
        attempt.timeline,
    )


def gap_of(attempt: Attempt, what: str) -> Gap | None:
    if attempt.status is Status.HOST_GAP:
        return Gap(f"{what}: {attempt.detail}", EMULATOR_HINT)
    if attempt.status is Status.NOT_STARTED:
        hint = "Check the interpreter, the temporary folder, and any library to preload."
        return Gap(f"the test process could not start: {attempt.detail}", hint, attempt.output)
    return None


def sharing_translators(alone: Mapping[Unit, Outcome], inventory: Inventory) -> list[str]:
    """The modules that load a binary whose pybind11 internals another distribution has too."""
    binaries = {each.path: each for each in inventory.binaries if each.pybind11_ids and each.platform is Platform.LINUX}
    steps = [step for outcome in alone.values() for step in outcome.attempt.steps if step.phase is Phase.IMPORT]
    loads = [(step.module, binaries[path]) for step in steps for path in step.loaded if path in binaries]
    pairs = {(key, binary.distribution) for _, binary in loads for key in binary.pybind11_ids}
    users = Counter(key for key, _ in pairs)
    return list(dict.fromkeys(module for module, binary in loads if any(users[k] > 1 for k in binary.pybind11_ids)))


def exercised_modules(outcomes: Iterable[Outcome]) -> set[str]:
    """Those whose exercise began, and had something to do."""
    ran = {
        exercise
        for outcome in outcomes
        for exercise in outcome.scenario.exercises
        if exercise.module not in outcome.attempt.idle
        and any(step.phase is Phase.EXERCISE and step.module == exercise.module for step in outcome.attempt.steps)
    }
    return {exercise.module for exercise in ran if _does_something(exercise)}


def exercised_distributions(outcomes: Iterable[Outcome], units: Sequence[Unit]) -> set[str]:
    names = exercised_modules(outcomes)
    return {unit.distribution for unit in units if any(names.intersection(with_parents(m)) for m in unit.modules)}


def _does_something(exercise: Exercise) -> bool:
    """The probe calls the tests that a file only defines, but no other function."""
    names = (getattr(node, "name", None) or "" for node in ast.walk(ast.parse(exercise.source)))
    return has_statements(exercise.source) or any(name.startswith("test") for name in names)


def has_statements(source: str | bytes) -> bool:
    """Whether running it does more than import, define, and print such things as a version."""
    return not all(isinstance(each, _DEFINITIONS) or _is_inert(each) for each in ast.parse(source).body)


def _is_inert(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("print"), arguments)):
            return all(isinstance(each, ast.Constant | ast.Name) or _is_dunder(each) for each in arguments)
    is_constant = isinstance(getattr(statement, "value", None), ast.Constant)
    return is_constant or isinstance(statement, ast.Import | ast.ImportFrom | ast.Pass)


def _is_dunder(value: ast.expr) -> bool:
    return isinstance(value, ast.Attribute) and value.attr.startswith("__") and "(" not in ast.unparse(value)


def ledger_of(
    request: Request,
    outcomes: Sequence[Outcome],
    named: Collection[str],
    passed_over: Mapping[str, str],
    tested: Iterable[Attempt] = (),
) -> tuple[LedgerEntry, ...]:
    """For the `named` distributions, and whatever else was loaded.

    `tested` holds the runs of a command, which exercises all that it imports.
    """
    exercised, states = exercised_modules(outcomes), dict[str, State]()
    modules = {each.path: each.module for each in request.inventory.binaries}
    seen = [pair for outcome in outcomes for pair in _states(outcome.attempt, modules, exercised)]
    seen += [pair for attempt in tested for pair in _states(attempt, modules, None)]
    for path, state in seen:
        states[path] = min(state, states.get(path, state), key=list(State).index)
    errors = {path: error for each in outcomes for path, error in each.attempt.failed_loads.items()}
    errors |= {e.attempt.extension: e.attempt.detail for e in outcomes if e.failed and e.attempt.extension}
    subjects = {each.distribution.name for each in request.packages if each.role is Role.SUBJECT}

    def entry(binary: Binary) -> LedgerEntry:
        module, is_peer = binary.module, bool(subjects) and binary.distribution not in subjects
        if binary.path in states:
            return LedgerEntry(binary.distribution, binary.path, states[binary.path], module=module, is_peer=is_peer)
        broken = module_without_entry(binary) if binary.distribution in subjects else None
        module = module or broken
        excuse = request.excuse_for(module) if module else None
        reason = excuse or passed_over.get(module or "") or errors.get(binary.path)
        reason = reason or (broken and f"it exports no PyInit_{broken.rpartition('.')[2]}, so Python cannot import it")
        state = State.LEFT_OUT if reason else State.SCANNED
        reason = reason or "no scenario loaded it"
        return LedgerEntry(binary.distribution, binary.path, state, reason, module, excuse is not None, is_peer)

    return tuple(entry(b) for b in request.inventory.binaries if b.distribution in named or b.path in states)


def _states(
    attempt: Attempt, modules: Mapping[str, str | None], exercised: set[str] | None
) -> Iterator[tuple[str, State]]:
    for step in attempt.steps:
        for path in (path for path in step.loaded if path not in attempt.failed_loads and path != attempt.extension):
            if path not in attempt.names:
                yield path, State.LOADED
            elif exercised is None or exercised.intersection([*with_parents(modules.get(path) or ""), step.module]):
                yield path, State.EXERCISED
            else:
                yield path, State.IMPORTED
