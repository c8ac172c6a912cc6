"""Damage that fails nothing: an import that changes how the whole process computes."""

import functools
from collections.abc import Iterator

from coimport.model.attempts import Attempt, Change, Phase, Step
from coimport.model.faults import Damage
from coimport.model.findings import Culprit
from coimport.model.scenarios import Scenario
from coimport.rules.evidence.case import Case, Cause, Seen
from coimport.rules.evidence.frames import culprit_at, culprit_for_module, name, package_of
from coimport.rules.evidence.hooks import hook
from coimport.rules.evidence.rule import Rule
from coimport.scan.paths import is_path_file

_EFFECTS = {
    "flush-to-zero": "flushes subnormal floats to zero",
    "rounding-mode": "changes how floats are rounded",
    "x87-precision": "changes the precision of long double arithmetic",
    "float-traps": "makes floating-point exceptions trap",
}


_RESTORE = '''\
def restore_float_mode(names):
    """Puts the floating-point modes back as they were before these modules were imported."""

    @contextlib.contextmanager
    def restoring():
        import ctypes

        library = ctypes.CDLL({"linux": "libm.so.6", "win32": "ucrtbase"}.get(sys.platform))
        modes = ctypes.create_string_buffer(64)
        library.fegetenv(modes)
        yield
        library.fesetenv(modes)

    around_import(names, restoring)'''


def notices(scenario: Scenario, seen: Seen) -> Iterator[Attempt]:
    """Find a mode that the run left changed. It spoils other packages' results, so it needs no failure."""
    (attempt,) = seen.attempts
    for step, change in _lasting_changes(attempt):
        if is_path_file(change.file):
            words = f"running {name(culprit_at(change.file, seen.inventory))} {_EFFECTS[change.state]}"
            yield attempt.failing(Damage(RULE.name, change.file, words), step.phase, step.module, change.file)
            continue
        if scenario.command and not change.module:  # any package's call may have done it
            continue
        if step.phase is Phase.EXERCISE and not step.module and not scenario.command:
            # The probe's own step runs any package's handlers. Shrinking the program tells whose.
            action = "a fork" if scenario.forks else "releasing objects"
            yield attempt.failing(Damage(RULE.name, "", f"{action} {_EFFECTS[change.state]}"), step.phase, step.module)
            continue
        file = change.file
        if not change.module and file not in seen.binaries:  # a system library that the call happened to load
            file = _file_that_was_called(step.module, seen)
        if step.module and (change.file or step.phase is Phase.EXERCISE):
            verb = "loading" if change.module else "calling"
            words = f"{verb} {name(culprit_at(file, seen.inventory))} {_EFFECTS[change.state]}"
            yield attempt.failing(Damage(RULE.name, file, words), step.phase, step.module, file)


def _file_that_was_called(module: str, seen: Seen) -> str:
    """Nothing shows which of several native modules an exercise called, so their package stands for them."""
    (attempt,) = seen.attempts
    guess = culprit_for_module(module, attempt, seen.inventory)
    if sum(1 for binary in seen.loaded if binary.module and binary.distribution == guess.distribution) > 1:
        return package_of(module, attempt, seen.inventory).file
    return guess.file


def explain(case: Case) -> Iterator[Cause]:
    how = case.attempt.how
    damage = how if isinstance(how, Damage) and how.rule == RULE.name else None
    for _, change in _lasting_changes(case.attempt):
        others: list[Culprit] = []
        if damage and not damage.file:
            if change.module or not case.scenario.order:
                continue
            modules = case.scenario.order
            culprit, *others = [culprit_for_module(module, case.attempt, case.inventory) for module in modules]
            words = f"after importing {' and '.join(modules)}, {damage.words}"
        elif damage and (change.file == damage.file or not change.module):
            culprit, words = culprit_at(damage.file, case.inventory), damage.words
        elif not damage and change.file and change.module:
            culprit = culprit_at(change.file, case.inventory)
            words = f"loading {name(culprit)} {_EFFECTS[change.state]}"
        else:
            continue
        message = f"{words}, for every package in the process"
        title = f"with the floating-point modes put back after {change.module} is imported"
        yield Cause(
            RULE.name,
            message,
            (culprit, *others),
            "The mode is a CPU register that all code on the thread shares, and new threads inherit. "
            "Other packages' results change.",
            f"pin another version of {culprit.distribution}, or keep it out of numerical processes",
            "do not link with -ffast-math, -Ofast, -mpc32 or -mpc64, and restore any mode that your code sets",
            experiments=functools.partial(list, [hook(title, _RESTORE, [change.module])] if change.module else []),
            is_certain=damage is not None,
            hazard=message,
        )


def is_left_changed_by_a_call(attempt: Attempt) -> bool:
    return any(not change.module and not is_path_file(change.file) for _, change in _lasting_changes(attempt))


def _lasting_changes(attempt: Attempt) -> list[tuple[Step, Change]]:
    """List the last change to each mode that did not end as it began."""
    at_start: dict[str, str] = {}
    last: dict[str, tuple[Step, Change]] = {}
    for step in attempt.steps:
        for change in step.changes:
            if change.state in _EFFECTS:
                at_start.setdefault(change.state, change.before)
                last[change.state] = step, change
    return [(step, change) for step, change in last.values() if change.after != at_start[change.state]]


RULE = Rule(
    "float-mode-changed",
    summary="An import changes floating-point arithmetic for the whole process",
    mechanism="A library linked with `-ffast-math` or `-Ofast` by an older GCC or Clang turns on flush-to-zero "
    "as it loads. Nothing fails, but every package's very small numbers become zero. One linked with `-mpc32` or "
    "`-mpc64` cuts the precision of `long double` in the same way. coimport reads the flush-to-zero and rounding "
    "modes, the x87 precision and the exception masks after each native module loads, each exercise and a fork.",
    example="gevent 21.12.0 does this (gevent/gevent#1891). 22.10.2 does not.",
    today="Pin another release, or keep the package out of numerical processes.",
    maintainers="Do not link with `-ffast-math`, `-Ofast`, `-mpc32` or `-mpc64`, and restore any mode that you set.",
    explain=explain,
    rank=110,
    notices=notices,
)
