"""What an examination found."""

from collections.abc import Mapping
from dataclasses import dataclass

from coimport.engine.composer import Composer
from coimport.engine.diagnosis import Diagnosis
from coimport.engine.orders import Unit
from coimport.engine.runs import Outcome, Runs
from coimport.engine.told import Told
from coimport.model.findings import Finding, Gap
from coimport.model.programs import Roster
from coimport.model.records import ScenarioRecord


@dataclass(frozen=True)
class Conclusion:
    findings: tuple[Finding, ...]  # waived, and one for each cause
    diagnoses: tuple[Diagnosis, ...]
    gaps: tuple[Gap, ...]
    not_tried: tuple[str, ...]
    units: tuple[Unit, ...]
    outcomes: tuple[Outcome, ...]  # the scenarios as a user would run them, without the experiments
    records: tuple[ScenarioRecord, ...]
    passed_over: Mapping[str, str]  # a module or a library -> why it is left untested
    dying: frozenset[str]  # modules that fail at shutdown alone
    excused: Mapping[Told, Finding]  # faults that `runs` lets off
    runs: Runs  # in which only the excused faults are let off
    composer: Composer
    roster: Roster | None = None  # of a release

    @property
    def gpu(self) -> bool:
        return any("gpu" in outcome.attempt.notes for outcome in self.outcomes)
