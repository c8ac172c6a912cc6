"""A package that replaces a part of the standard library, after another has taken the original."""

import functools
from collections.abc import Iterator

from coimport.model.attempts import Status
from coimport.model.scenarios import Experiment
from coimport.probe.instruments import patches
from coimport.probe.instruments.patches import StaleName
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import SYSTEM, culprits_at, distribution_of_module, places_of
from coimport.rules.evidence.hooks import at_start
from coimport.rules.evidence.rule import Rule, Stage

_FOLLOW_PATCH = '''\
def follow_patch(source, name, holder, alias):
    """When source.name is replaced, replaces holder's reference to it too."""
    import sys

    __import__(source)

    class Followed(type(sys.modules[source])):
        def __setattr__(self, key, value):
            if key == name and hasattr(sys.modules.get(holder), alias):
                setattr(sys.modules[holder], alias, value)
            super().__setattr__(key, value)

    sys.modules[source].__class__ = Followed'''


def explain(case: Case) -> Iterator[Cause]:
    attempt = case.attempt
    if attempt.status is not Status.EXCEPTION or len(attempt.origins) < 2:
        return
    if all(place.distribution == SYSTEM for place in places_of(attempt, case.inventory)):
        return  # an error of the program's own
    for stale in patches.INSTRUMENT.reading(case.traced) or ():
        patcher, holder = (distribution_of_module(module, case.inventory) for module in (stale.patcher, stale.holder))
        holders_file = _source_file(case, stale.holder)
        if not patcher or patcher == holder or holders_file not in attempt.python_files:
            continue
        original = f"{stale.source}.{stale.name}"
        yield Cause(
            RULE.name,
            f"{patcher} patches {original} after {stale.holder} has taken the original",
            culprits_at([_source_file(case, stale.patcher), holders_file], case.inventory),
            f"{stale.holder} goes on using the original, while the rest of {stale.source} uses the replacement.",
            f"let {patcher} do its patching before {holder} is imported",
            "patch nothing as a side effect of an import, and look a patched name up when it is used",
            experiments=functools.partial(_experiments, stale),
            is_likely=True,
        )


def _source_file(case: Case, module: str) -> str | None:
    stem = module.replace(".", "/")
    for distribution in case.inventory.distributions:
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path in distribution.files:
                return path
    return next((binary.path for binary in case.loaded if binary.module == module), None)


def _experiments(stale: StaleName) -> list[Experiment]:
    title = f"with {stale.holder} given the patched {stale.name} too"
    return [at_start(title, _FOLLOW_PATCH, stale.source, stale.name, stale.holder, stale.alias)]


RULE = Rule(
    "patched-too-late",
    summary="A package patches the standard library after another has taken the original",
    mechanism="`from ssl import SSLContext` keeps the class that was there at the time. If a package then replaces "
    "it, as event loops and tracers do, the process has both. coimport looks for such a stale name in the modules on "
    "the traceback, and names this cause if handing that module the replacement cures the failure.",
    example="grequests 0.7.0 has gevent patch `ssl`. If urllib3 was imported first, making a context raises "
    "`RecursionError` (spyoungtech/grequests#150).",
    today="Patch at the very start of the program. `--fix` writes a module that passes the patch on.",
    maintainers="Patch nothing as a side effect of an import, and look a patched name up when it is used.",
    explain=explain,
    stage=Stage.TRACED,
    rank=50,
)
