"""What a built wheel's modules show of split types once they are imported."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.install.environments import provide_environment
from coimport.install.interpreters import cannot_run, find_interpreter
from coimport.isolation.modules import Module, mangled_forms
from coimport.model.scenarios import Attempt, Ending, Exercise, Scenario, Status
from coimport.model.targets import Depth, Target
from coimport.probe.prober import Prober

_SCRIPT = Path(__file__).with_name("standalone") / "bindings.py"
_UNKNOWN_BASE = re.compile(r'unknown base type "([^"]+)"|base type "([^"]+)" not known')


@dataclass(frozen=True)
class ImportReport:
    unbound: tuple[str, ...] = ()  # C++ names that stand in a signature where a Python class should
    unknown_bases: Mapping[str, str] = field(default_factory=dict)  # module -> the base that stopped its import
    classes: tuple[str, ...] = ()  # the Python names of the bound classes
    inherits: tuple[tuple[str, ...], ...] = ()  # (module, the module that made one of its base classes)
    failure: str = ""  # why the modules cannot all be imported
    is_blind: bool = False  # it should have been possible to look, and was not
    obstacle: str = ""  # why no process could be started
    depth: Depth = Depth.SCANNED
    ids: tuple[str, ...] = ()  # those that the process then had
    errors: Mapping[str, str] = field(default_factory=dict)  # module -> why it was not imported


def import_modules(wheels: Sequence[Path], modules: Sequence[Module], target: Target, timeout: float) -> ImportReport:
    """Empty for wheels that cannot run on this machine."""
    if not target.is_supported or cannot_run(target):
        return ImportReport()
    script = _SCRIPT.read_text("utf-8")
    names = tuple(module.name for module in modules)
    exercises = tuple(Exercise(name, f"{script}\ncoimport_note({name!r}, describe({name!r}))") for name in names)

    try:
        interpreter = find_interpreter(target.platform, target.python + target.abi_flags, target.arch)
        environment = provide_environment(interpreter, [str(wheel) for wheel in wheels])
        attempt = Prober(environment, timeout).run(Scenario(names, exercises, Ending.ABRUPT, optional=names))
    except IncompleteError as error:  # such as a dependency that is on no index
        return ImportReport(is_blind=True, obstacle=error.message)
    if attempt.status in (Status.NOT_STARTED, Status.HOST_GAP, Status.HANG):
        return ImportReport(is_blind=True, obstacle=attempt.detail)
    return replace(_read(attempt, modules), depth=interpreter.depth)


def _read(attempt: Attempt, modules: Sequence[Module]) -> ImportReport:
    unbound, inherits, classes = set(), set(), set()
    for module in modules:
        seen = json.loads(attempt.notes.get(module.name, "{}"))
        words = set(re.findall(r"(?<![\w.:])[A-Za-z_]\w*(?:::\w+)*(?![\w.:])", " ".join(seen.get("signatures", ()))))
        # A function that is defined before its class shows the C++ name too, and works.
        words = {word for word in words if word.rpartition("::")[2] not in seen["classes"]}
        unbound |= {word for word in words if not word.startswith("std::") and _is_a_type_of(module, word)}
        classes.update(seen.get("classes", ()))
        for base in seen.get("base_modules", ()):
            owners = (other.name for other in modules if f"{base}.".startswith(f"{other.name}."))
            inherits |= {(module.name, owner) for owner in owners if owner != module.name}
    bases = {name: _UNKNOWN_BASE.search(error) for name, error in attempt.skipped.items()}
    failure = attempt.detail if attempt.status.is_fault else next(iter(attempt.skipped.values()), "")
    return ImportReport(
        unbound=tuple(sorted(unbound)),
        unknown_bases={name: found[1] or found[2] for name, found in bases.items() if found},
        classes=tuple(sorted(classes)),
        inherits=tuple(sorted(inherits)),
        failure=failure,
        is_blind=any(module.name not in attempt.notes for module in modules),
        ids=tuple(sorted({each for step in attempt.steps for each in step.binding_ids})),
        errors={
            each.name: attempt.skipped.get(each.name, failure) for each in modules if each.name not in attempt.notes
        },
    )


def _is_a_type_of(module: Module, word: str) -> bool:
    forms = mangled_forms(word)
    return any(name.startswith(forms) for name in module.types)
