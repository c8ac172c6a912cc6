"""A native module whose start-up runs a second time in one process."""

import functools
from collections.abc import Iterator

from coimport.model.binaries import Binary
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import name, places_of
from coimport.rules.evidence.hooks import at_start, entrances
from coimport.rules.evidence.rule import Rule

_IMPORT_ONCE = '''\
def import_once(packages):
    """Hands back the first copy of each module of these packages, even after it has left sys.modules."""
    import copy
    import sys

    first = {}

    def remember(spec):
        execute = spec.loader.exec_module

        def execute_and_remember(module):
            execute(module)
            first[spec.origin] = sys.modules.get(spec.name, module)

        spec.loader.exec_module = execute_and_remember

    def reuse(spec):
        spec.loader.create_module = lambda spec: first[spec.origin]
        spec.loader.exec_module = lambda module: None

    class Finder:
        def find_spec(self, name, path=None, target=None):
            if not any(f"{name}.".startswith(f"{package}.") for package in packages):
                return None
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                spec = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
                if spec and spec.has_location:
                    spec.loader = copy.copy(spec.loader)  # one loader may serve many modules
                    (reuse if spec.origin in first else remember)(spec)
                if spec:
                    return spec

    sys.meta_path.insert(0, Finder())'''


def explain(case: Case) -> Iterator[Cause]:
    places = places_of(case.attempt, case.inventory)
    by_owner: dict[str, Binary] = {}
    for path in case.attempt.reinitialised:
        binary = case.binaries.get(path)
        if binary and (binary.distribution not in by_owner or binary.culprit in places):
            by_owner[binary.distribution] = binary
    for owner, binary in by_owner.items():
        yield Cause(
            RULE.name,
            f"{name(binary.culprit)} is initialised a second time in one process",
            (binary.culprit,),
            "Something took it out of sys.modules, and it was imported again. Python never unloads a native module, "
            "so its start-up ran on the state that the first had left.",
            f"import {binary.module} at the start of the program, and leave it in sys.modules",
            "keep the module's state in the module object, or hand back the first module",
            experiments=functools.partial(_importing_once, case, owner),
            is_likely=any(place.distribution == owner for place in places),
        )


def _importing_once(case: Case, owner: str) -> list[Experiment]:
    packages = sorted(entrances(owner, case.inventory))
    return [at_start(f"with {owner}'s modules initialised only once", _IMPORT_ONCE, packages)]


RULE = Rule(
    "initialised-twice",
    summary="A native module is initialised a second time in one process",
    mechanism="Test helpers, reloaders and sandboxes take modules out of `sys.modules`. Python never unloads native "
    "code, so the next import runs its start-up again, on the globals that the first one left. coimport names this "
    "cause if handing back the first module cures the failure.",
    example="pydantic 2.3.0 raises `PyO3 modules may only be initialized once` when it is imported again "
    "(sphinx-doc/sphinx#11662).",
    today="Import the package at the start of the program, and leave it in `sys.modules`. `--fix` writes a module "
    "that hands back the first copy.",
    maintainers="Keep the module's state in the module object, or hand back the first module.",
    explain=explain,
    rank=120,
)
