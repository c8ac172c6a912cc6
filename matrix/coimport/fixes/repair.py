"""What the command that found the errors knows about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coimport.engine.diagnosis import Diagnosis
from coimport.fixes.trial import Trial
from coimport.model.binaries import Distribution, Inventory
from coimport.model.findings import Verdict
from coimport.probe.prober import Prober
from coimport.rules.evidence.frames import distribution_of_module


@dataclass(frozen=True)
class Repair:
    trial: Trial
    prober: Prober
    inventory: Inventory
    named: Sequence[str] = ()  # the distributions that the user asked about
    unmovable: frozenset[str] = frozenset()  # given as files
    urls: Mapping[str, str] = field(default_factory=dict)  # a cached environment knows only where its first user's were
    judge_pins: Callable[[Mapping[str, str]], Verdict] | None = None  # by default, in front of the environment
    index_options: Sequence[str] = ()
    ranges: Mapping[str, str] = field(default_factory=dict)  # specifiers that the user gave
    script: str = ""  # the program, if it is one short file

    @property
    def distributions(self) -> dict[str, Distribution]:
        return {distribution.name: distribution for distribution in self.inventory.distributions}

    def parties(self, error: Diagnosis) -> list[str]:
        """List the installed distributions that play a part in `error`, likeliest to cure it first."""
        names = list(error.proof.cause.other_packages) if error.proof.cause else []
        names += [culprit.distribution for culprit in error.finding.culprits]
        names += [distribution_of_module(module, self.inventory) for module in error.finding.order or ()]
        return [name for name in dict.fromkeys(names) if name in self.distributions]

    def info_folder(self, name: str) -> Path | None:
        """Find a distribution's .dist-info folder."""
        for path in self.distributions[name].files:
            if path.endswith(".dist-info/METADATA") and path.count("/") == 1:
                return self.prober.locate(path).parent
        return None
