"""Imports a wheel's modules in one process, and reads what they then show."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coimport.errors import IncompleteError
from coimport.install.environments import provide_environment
from coimport.install.interpreters import cannot_run, find_interpreter
from coimport.isolation.modules import Module, mangled_forms
from coimport.isolation.registries import Registry, read_registries
from coimport.isolation.usage import Usage
from coimport.model.attempts import Attempt, Status
from coimport.model.scenarios import Ending, Exercise, Experiment, Scenario
from coimport.model.targets import Depth, Target
from coimport.probe.prober import Prober

STANDALONE = Path(__file__).with_name("standalone")
_REGISTRIES_NOTE = "pybind11 registries"
_UNKNOWN_BASE = re.compile(r'unknown base type "([^"]+)"|base type "([^"]+)" not known')
_CPP_NAME = re.compile(r"(?<![\w.:])[A-Za-z_]\w*(?:::\w+)*(?![\w.:])")
_WORD = re.compile(r"\b[A-Za-z_][\w.]*")


@dataclass(frozen=True)
class Setup:
    """One form of a wheel, as it is installed and started."""

    requirements: tuple[str, ...]
    experiment: Experiment | None = None

    def beside(self, requirements: Sequence[str]) -> "Setup":
        return Setup(tuple(dict.fromkeys([*self.requirements, *requirements])), self.experiment)

    def prober(self, target: Target, usage: Usage) -> Prober:
        interpreter = find_interpreter(target.platform, target.python + target.abi_flags, target.arch)
        environment = provide_environment(interpreter, self.requirements)
        return Prober(usage.profiles.with_variables(environment), usage.timeout)


@dataclass(frozen=True)
class ImportReport:
    """Empty for a wheel that cannot run on this machine."""

    depth: Depth = Depth.SCANNED
    obstacle: str = ""  # why no process could be started, where one should have been
    imported: frozenset[str] = frozenset()
    errors: Mapping[str, str] = field(default_factory=dict)  # module -> why it was not imported
    unknown_bases: Mapping[str, str] = field(default_factory=dict)  # module -> the base that stopped its import
    words: Mapping[str, frozenset[str]] = field(default_factory=dict)  # module -> its members and signatures' names
    unbound: tuple[str, ...] = ()  # C++ names that stand in a signature where a Python class should
    classes: tuple[str, ...] = ()  # the Python names of the bound classes
    inherits: tuple[tuple[str, str], ...] = ()  # (module, the module that made one of its base classes)
    ids: tuple[str, ...] = ()  # those that the process then had
    registries: Mapping[str, Registry] = field(default_factory=dict)  # by id

    @property
    def is_blind(self) -> bool:
        """Whether it should have been possible to look, and was not."""
        return bool(self.obstacle or self.errors)

    def registry(self, module: str, pybind11_id: str | None) -> Registry | None:
        """What the module finds under its id. None if that is not known."""
        if module not in self.imported or pybind11_id is None:
            return None
        if pybind11_id not in self.ids:
            return Registry()
        return self.registries.get(pybind11_id)


def can_run(target: Target) -> bool:
    return target.is_supported and not cannot_run(target)


def import_modules(
    setup: Setup, modules: Sequence[Module], target: Target, usage: Usage, others: Sequence[str] = ()
) -> ImportReport:
    """Import `others`, which are modules of other wheels, and then `modules`."""
    if not can_run(target):
        return ImportReport()
    order = (*others, *(module.name for module in modules))
    scenario = Scenario(order, _exercises(modules, others), Ending.ABRUPT, optional=order, experiment=setup.experiment)
    try:
        prober = setup.prober(target, usage)
        attempt = prober.run(scenario)
    except IncompleteError as error:  # such as a dependency that is on no index
        return ImportReport(obstacle=error.message)
    if attempt.status in (Status.NOT_STARTED, Status.HOST_GAP, Status.HANG):
        return ImportReport(obstacle=attempt.detail)
    return _report(attempt, modules, order, prober)


def _exercises(modules: Sequence[Module], others: Sequence[str]) -> tuple[Exercise, ...]:
    """Each module that was imported gets a note under its name."""
    lines = [(STANDALONE / "bindings.py").read_text("utf-8")]
    for name in others:
        lines.append(f"if {name!r} in sys.modules: coimport_note({name!r}, '')")
    for module in modules:
        lines.append(f"if {module.name!r} in sys.modules: coimport_note({module.name!r}, describe({module.name!r}))")
    registries = (STANDALONE / "registries.py").read_text("utf-8")
    registries += f"\ncoimport_note({_REGISTRIES_NOTE!r}, describe_registries())"
    return Exercise(modules[0].name, "\n".join(lines)), Exercise(modules[0].name, registries)


def _report(attempt: Attempt, modules: Sequence[Module], order: Sequence[str], prober: Prober) -> ImportReport:
    errors, unknown_bases = {}, {}
    for name in order:
        if name not in attempt.notes:
            errors[name] = str(attempt.skipped.get(name, attempt.detail))
            if found := _UNKNOWN_BASE.search(errors[name]):
                unknown_bases[name] = found[1] or found[2]

    words, unbound, inherits, classes = {}, set(), set(), set()
    for module in modules:
        if module.name in errors:
            continue
        seen = json.loads(attempt.notes[module.name])
        words[module.name] = _words(seen)
        unbound |= _unbound(module, seen)
        inherits |= _inherits(module, modules, seen["base_modules"])
        classes.update(seen["classes"])

    ids: set[str] = set()
    for step in attempt.steps:
        ids.update(step.binding_ids)
    return ImportReport(
        depth=prober.environment.interpreter.depth,
        imported=frozenset(order).difference(errors),
        errors=errors,
        unknown_bases=unknown_bases,
        words=words,
        unbound=tuple(sorted(unbound)),
        classes=tuple(sorted(classes)),
        inherits=tuple(sorted(inherits)),
        ids=tuple(sorted(ids)),
        registries=read_registries(attempt.notes.get(_REGISTRIES_NOTE, "{}"), prober),
    )


def _words(seen: Mapping[str, list[str]]) -> frozenset[str]:
    """Whole signatures cannot be compared: a default value may show an address, or a set in any order."""
    words = _WORD.findall(" ".join([*seen["members"], *seen["signatures"]]))
    return frozenset(word for word in words if not word.startswith("__pybind11"))


def _unbound(module: Module, seen: Mapping[str, list[str]]) -> set[str]:
    unbound = set()
    for name in set(_CPP_NAME.findall(" ".join(seen["signatures"]))):
        # A function that is defined before its class shows the C++ name too, and works.
        if name.startswith("std::") or name.rpartition("::")[2] in seen["classes"]:
            continue
        forms = mangled_forms(name)
        if any(mangled.startswith(forms) for mangled in module.types):
            unbound.add(name)
    return unbound


def _inherits(module: Module, modules: Sequence[Module], base_modules: Sequence[str]) -> set[tuple[str, str]]:
    pairs = set()
    for base in base_modules:
        for other in modules:
            if other is not module and f"{base}.".startswith(f"{other.name}."):
                pairs.add((module.name, other.name))
    return pairs
