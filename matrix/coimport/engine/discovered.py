"""What has been learnt about the packages by trying their modules."""

from dataclasses import dataclass, field

from coimport.engine.composer import Composer
from coimport.engine.orders import Unit
from coimport.model.programs import Entry
from coimport.model.records import Excuse
from coimport.model.scenarios import Scenario


@dataclass
class Discovered:
    composer: Composer  # which knows the siblings that a module needs, and the builds that stand in for each other
    units: list[Unit] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)  # of a release's wheels
    passed_over: dict[str, str] = field(default_factory=dict)  # module -> why
    failures: list[Scenario] = field(default_factory=list)  # that are still to be explained
    excused: dict[Scenario, Excuse] = field(default_factory=dict)  # failures that only taught us something
