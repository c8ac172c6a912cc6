"""Tells an import that raised only because another of coimport's processes held its lock file or port."""

import random
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from coimport.engine.promise import RUNS_OF_THE_WHOLE_CELL
from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.faults import Raised, Within
from coimport.model.scenarios import SEEDS, Exercise, Scenario
from coimport.support import progress

Refusal = tuple[str | None, str, str]  # the module, and its exception's type and message
Start = Callable[[Scenario, float], Attempt]

_RUNS_OVERLAPPED = 3
_HOLD = """\
import os, time
os.mkdir({ready!a})
while os.path.exists({ready!a}) and not os.path.exists({done!a}):
    time.sleep(0.02)
"""


@dataclass
class Overlaps:
    """What the experiments have shown. Once one refusal is proved, processes run one at a time."""

    tried: set[Refusal] = field(default_factory=set)
    proved: set[Refusal] = field(default_factory=set)
    set_aside: dict[Scenario, list[Attempt]] = field(default_factory=dict)

    def explain(self, scenario: Scenario, attempt: Attempt, start: Start, deadline: float) -> bool:
        """Say whether a run failed only since others ran beside it. Nothing else may be running now."""
        refusal = _refusal_in(attempt)
        if refusal and refusal not in self.tried:
            self.tried.add(refusal)
            progress.announce(f"import {attempt.module}, to see whether two processes can at once")
            is_refused = _is_refused_beside_a_twin(scenario, refusal, start, deadline)
            if is_refused and _passes_alone(scenario, start, deadline):
                self.proved.add(refusal)
        return refusal in self.proved


def _refusal_in(attempt: Attempt) -> Refusal | None:
    """Only an import that raised can be one, and only in a run that has no other fault to lose."""
    if attempt.status is not Status.EXCEPTION or attempt.phase is not Phase.IMPORT:
        return None
    if not isinstance(attempt.how, Raised) or attempt.within is not Within.SCRIPT or attempt.incidents:
        return None
    return attempt.module, attempt.how.type, re.sub(r"\d+", "", attempt.how.message)  # it may give a process id


def _is_refused_beside_a_twin(scenario: Scenario, refusal: Refusal, start: Start, deadline: float) -> bool:
    """The twin has done its imports and is idle, so a race between two imports is not taken for a lock."""
    with tempfile.TemporaryDirectory(prefix="coimport-") as folder, ThreadPoolExecutor(1) as background:
        ready, done = Path(folder, "ready"), Path(folder, "done")
        hold = Exercise(scenario.order[-1], _HOLD.format(ready=str(ready), done=str(done)))
        twin = replace(scenario, exercises=(hold,), works_first=())
        holding = background.submit(start, twin, deadline * (_RUNS_OVERLAPPED + 1))
        try:
            while not ready.exists():
                if holding.done():
                    return False
                time.sleep(0.02)
            is_refused = all(_refusal_in(start(scenario, deadline)) == refusal for _ in range(_RUNS_OVERLAPPED))
        finally:
            done.touch()
        return is_refused and _is_clean(holding.result())


def _passes_alone(scenario: Scenario, start: Start, deadline: float) -> bool:
    """Run it under the seed that failed, and then under new ones, to catch as rare a fault as a cell does."""
    for seed in (scenario.seed, *random.sample(SEEDS, RUNS_OF_THE_WHOLE_CELL - 1)):
        if not _is_clean(start(replace(scenario, seed=seed), deadline)):
            return False
    return True


def _is_clean(attempt: Attempt) -> bool:
    return attempt.status is Status.PASS and not attempt.incidents
