"""Damage that fails nothing: an import that changes how the whole process computes."""

import functools
from collections.abc import Iterator

from coimport.model.scenarios import Attempt
from coimport.rules.evidence.case import Cause, Seen
from coimport.rules.evidence.frames import changes_in, culprit_at, name
from coimport.rules.evidence.hooks import hook
from coimport.rules.evidence.rule import Rule

_EFFECTS = {"flush-to-zero": "flushes subnormal floats to zero", "rounding-mode": "changes how floats are rounded"}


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


def explain(seen: Seen) -> Iterator[Cause]:
    for change in (each for attempt in seen.attempts for each in changes_in(attempt) if each.state in _EFFECTS):
        culprit = culprit_at(change.file, seen.inventory)
        message = f"loading {name(culprit)} {_EFFECTS[change.state]}, for every package in the process"
        title = f"with the floating-point modes put back after {change.module} is imported"
        yield Cause(
            RULE.name,
            message,
            (culprit,),
            "The mode is a CPU register that all code on the thread shares, and new threads inherit. "
            "Other packages' results change.",
            f"pin another version of {culprit.distribution}, or keep it out of numerical processes",
            "do not link with -ffast-math or -Ofast, and restore any mode that start-up code sets",
            experiments=functools.partial(list, [hook(title, _RESTORE, [change.module])]),
            hazard=message,
        )


def is_left_changed(attempt: Attempt) -> bool:
    changes = [change for step in attempt.steps for change in step.changes if change.state in _EFFECTS]
    first, last = {each.state: each.before for each in reversed(changes)}, {each.state: each.after for each in changes}
    return first != last


RULE = Rule(
    "float-mode-changed",
    summary="An import changes floating-point arithmetic for the whole process",
    mechanism="A library linked with `-ffast-math` or `-Ofast` by an older GCC or Clang turns on flush-to-zero "
    "as it loads. Nothing fails, but every package's very small numbers become zero. coimport reads "
    "the flush-to-zero and rounding modes after each native module loads.",
    example="gevent 21.12.0 does this (gevent/gevent#1891). 22.10.2 does not.",
    today="Pin another release, or keep the package out of numerical processes.",
    maintainers="Do not link with `-ffast-math` or `-Ofast`, and restore any mode that start-up code sets.",
    explain=explain,
)
