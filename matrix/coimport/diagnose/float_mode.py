"""Damage that fails nothing: an import that changes how the whole process computes."""

from collections.abc import Iterator

from coimport.diagnose.frames import culprit_at, culprit_for_module, name
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Observation, Severity
from coimport.model.scenarios import Attempt, Phase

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
