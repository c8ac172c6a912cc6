"""Faults that have been told, and the programs in which a fault may be taken for one of those. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from coimport.engine.likeness import Signature, is_anonymous, signature
from coimport.model.attempts import Attempt
from coimport.model.faults import How
from coimport.model.scenarios import Scenario
from coimport.rules.evidence.case import Seen
from coimport.rules.evidence.frames import culprit_at, distribution_of_module


@dataclass(frozen=True)
class Told:
    """The same harm beside another partner is another fault, which a waiver for the first does not cover."""

    fault: Signature
    distributions: frozenset[str] = frozenset()  # that it takes
    modules: frozenset[str] = frozenset()  # that it takes, where they are all of one wheel of the release
    times: int = 1  # in one process. Any more may be somebody else's
    how: How | None = field(default=None, compare=False)

    @classmethod
    def of(cls, fault: Attempt, smallest: Scenario, seen: Seen) -> "Told":
        told, owners = cls(signature(fault), times=fault.times, how=fault.how), _owners(smallest, seen)
        if len(owners) > 1 or smallest.command or is_anonymous(fault):
            return replace(told, distributions=owners)
        if len(smallest.order) > 1 and owners <= seen.release:
            return replace(told, modules=frozenset(smallest.order))
        return told

    def is_like(self, fault: Attempt) -> bool:
        return fault.times <= self.times and signature(fault) == self.fault


def already_told(fault: Attempt, scenario: Scenario, told: Iterable[Told], seen: Seen) -> Told | None:
    fitting, its_signature = [], signature(fault)
    for one in told:
        if one.fault != its_signature or not one.distributions <= _present(fault, scenario, seen):
            continue
        if scenario.command or one.modules <= set(scenario.order):
            fitting.append(one)
    fitting.sort(key=lambda one: one.times)
    # What each package has by itself adds up.
    by_themselves = {one.distributions: one.times for one in fitting if len(one.distributions) == 1}
    return fitting[-1] if fitting and fault.times <= max(fitting[-1].times, sum(by_themselves.values())) else None


def _present(fault: Attempt, scenario: Scenario, seen: Seen) -> frozenset[str]:
    """What another package imports may come too late for a clash. So it counts only where the order tells nothing."""
    owners = _owners(scenario, seen)
    if scenario.command:
        owners |= seen.release
    if scenario.command or is_anonymous(fault):
        owners |= {culprit_at(file, seen.inventory).distribution for file in fault.origins.values()}
    return owners


def _owners(scenario: Scenario, seen: Seen) -> frozenset[str]:
    return frozenset(distribution_of_module(module, seen.inventory) or module for module in scenario.order)
