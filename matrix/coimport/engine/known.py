"""A fault that has been found, and how to recognise it in another scenario."""

from dataclasses import dataclass

from coimport.engine.orders import contains
from coimport.model.attempts import Attempt, Phase, Status
from coimport.model.findings import Finding, Severity
from coimport.model.scenarios import Ending, Scenario


@dataclass(frozen=True)
class Known:
    """A fault that has a finding or a gap, and the smallest scenario that shows it."""

    scenario: Scenario
    attempt: Attempt
    finding: Finding | None  # None for an exercise that lacks a package, which is a gap

    @property
    def is_excused(self) -> bool:
        """True for one that is waived, or a peer's own."""
        return self.finding is not None and self.finding.severity is not Severity.ERROR

    def strikes_in(self, scenario: Scenario) -> bool:
        """Say whether a scenario would meet this fault, since it does all that the smallest one does."""
        own = self.scenario
        if not contains(scenario.order, own.order) or not set(own.works_first) <= set(scenario.works_first):
            return False
        if own.ending not in (Ending.ALIVE, Ending.ABRUPT, scenario.ending) or (own.forks and not scenario.forks):
            return False
        if self.attempt.status is Status.EXCEPTION and self.attempt.module in scenario.optional and not own.optional:
            return False  # there it is caught
        if own.apart not in ("", scenario.apart) or own.load != scenario.load:
            return False
        if scenario.instruments != own.instruments and (own.instruments or self.attempt.phase is not Phase.IMPORT):
            return False
        return own.unload in (None, scenario.unload)
