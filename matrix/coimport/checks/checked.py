"""A check's result, with the facts that `--fix`, `--vary` and `--since` go on from."""

from dataclasses import dataclass
from typing import NamedTuple

from coimport.engine.conclusion import Conclusion
from coimport.engine.diagnosis import Diagnosis
from coimport.engine.request import Request
from coimport.model.attempts import Phase
from coimport.model.findings import Severity
from coimport.model.results import Result
from coimport.probe.prober import Prober
from coimport.rules.evidence.frames import SYSTEM, distribution_of_module

_MOST_REPEATS = 10


class Fault(NamedTuple):
    """What is the same about one failure, whichever versions are installed and whether or not its cause is known."""

    distributions: frozenset[str]
    phase: Phase | None


@dataclass(frozen=True)
class Examined:
    prober: Prober
    request: Request
    conclusion: Conclusion
    unimportable: frozenset[str] = frozenset()  # the dependencies that were left out


@dataclass(frozen=True)
class Checked:
    result: Result
    examined: Examined | None = None  # None if nothing could be run

    @property
    def errors(self) -> list[Diagnosis]:
        """List the failures that were seen, and are not waived."""
        if not self.examined:
            return []
        waive, diagnoses = self.examined.request.waive, self.examined.conclusion.diagnoses
        return [diagnosis for diagnosis in diagnoses if waive(diagnosis.finding).severity is Severity.ERROR]

    @property
    def faults(self) -> frozenset[Fault]:
        faults = {Fault(self._imported_by(error), error.finding.phase) for error in self.errors}
        for finding in self.result.findings:
            if finding.severity is Severity.ERROR and not finding.order:  # certain from the bytes, or of a contract
                faults.add(Fault(frozenset(culprit.distribution for culprit in finding.culprits), finding.phase))
        return frozenset(faults)

    @property
    def failing_alone(self) -> frozenset[str]:
        """Name the distributions that fail with no other package's help."""
        names: set[str] = set()
        for error in self.errors:
            owners = {culprit.distribution for culprit in error.finding.culprits} - {SYSTEM}
            if not error.failure.is_clash and not error.failure.also_imports and len(owners) < 2:
                names.update(owners or self._imported_by(error))
        return frozenset(names)

    @property
    def unimportable(self) -> frozenset[str]:
        return self.examined.unimportable if self.examined else frozenset()

    @property
    def repeats_to_believe(self) -> int:
        """Count the runs of each scenario after which a pass is more than luck, at the rate of these failures."""
        return max((min(error.failure.passes, _MOST_REPEATS) for error in self.errors), default=1)

    def _imported_by(self, error: Diagnosis) -> frozenset[str]:
        case = error.failure.case
        return frozenset(distribution_of_module(module, case.inventory) or module for module in case.scenario.order)
