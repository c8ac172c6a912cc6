"""Damage that fails nothing: an import that changes how the whole process computes."""

from collections.abc import Iterator

from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Observation, Severity
from coimport.model.scenarios import Attempt, Phase
from coimport.rules.evidence.frames import culprit_at, culprit_for_module, name
from coimport.rules.evidence.rule import Rule

_EFFECTS = {"flush-to-zero": "flushes subnormal floats to zero", "rounding-mode": "changes how floats are rounded"}


def float_mode_findings(attempt: Attempt, inventory: Inventory) -> Iterator[Finding]:
    """An exercise may ask for such a mode. An import was not asked to."""
    for step in attempt.steps:
        for state, library in step.changed.items():
            if step.phase is not Phase.IMPORT or state not in _EFFECTS:
                continue
            culprit = culprit_at(library, inventory) if library else culprit_for_module(step.module, attempt, inventory)
            yield Finding(
                "float-mode-changed",
                Severity.ERROR,
                f"loading {name(culprit)} {_EFFECTS[state]}, for every package in the process",
                (culprit,),
                (step.module,),
                Phase.IMPORT,
                today=f"pin another version of {culprit.distribution}, or keep it out of numerical processes",
                maintainers="do not link with -ffast-math or -Ofast, and restore any mode that start-up code sets",
                mechanism="The mode is a CPU register that all code on the thread shares, and new threads inherit. "
                "Nothing fails, and other packages' results change.",
                observations=(Observation(True, f"import {step.module}", f"{state} changed"),),
            )


RULE = Rule(
    "float-mode-changed",
    summary="An import changes floating-point arithmetic for the whole process",
    mechanism="A library linked with `-ffast-math` or `-Ofast` by an older GCC or Clang turns on flush-to-zero "
    "as it loads. Nothing fails, but every package's very small numbers become zero. coimport reads "
    "the flush-to-zero and rounding modes after each native module loads.",
    example="gevent 21.12.0 does this (gevent/gevent#1891). 22.10.2 does not.",
    today="Pin another release, or keep the package out of numerical processes.",
    maintainers="Do not link with `-ffast-math` or `-Ofast`, and restore any mode that start-up code sets.",
)
