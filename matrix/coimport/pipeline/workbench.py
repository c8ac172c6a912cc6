"""Built wheels installed beside a cell's peers, ready for scenarios."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.install.resolve import name_of
from coimport.model.config import Project
from coimport.model.environments import Environment
from coimport.model.plans import Cell, Peer
from coimport.model.scenarios import Ending, Exercise
from coimport.peers.profiles import Profiles
from coimport.pipeline import modules
from coimport.pipeline.build import Built
from coimport.plan.pins import installable
from coimport.probe.prober import Prober
from coimport.scan.inventory import read_environment
from coimport.scan.links import linked_pairs
from coimport.trials.candidates import candidates_of, owner_of
from coimport.trials.investigation import Brief, Conclusion, investigate
from coimport.trials.lab import Lab
from coimport.trials.orders import EXHAUSTIVE_UP_TO, Unit


@dataclass(frozen=True)
class Setting:
    """What is the same for every cell of a run."""

    project: Project
    profiles: Profiles
    exercises: Mapping[str, Exercise]
    command: str

    def rerun(self, cell: Cell) -> str:
        return f"{self.command} --cell {cell.id}"


def install_beside_peers(wheels: Sequence[Built], cell: Cell, project: Project, *more: str) -> Environment:
    own = {built.distribution for built in wheels}
    pins = [pin for pin in installable(cell.peers, project.root) if name_of(pin) not in own]
    interpreter = find_interpreter(cell.target.platform, cell.python, cell.target.arch)
    return provide_environment(interpreter, [*(str(built.wheel) for built in wheels), *pins, *more])


class Workbench:
    def __init__(self, wheels: Sequence[Built], cell: Cell, setting: Setting) -> None:
        self.cell, self.setting = cell, setting
        self.environment = install_beside_peers(wheels, cell, setting.project)
        self.inventory = read_environment(self.environment.site_dirs, cell.target.platform)
        self.prober = Prober(self.environment, setting.project.config.timeout)
        self.lab = Lab(self.prober, modules.exercise_finder(setting.exercises, setting.profiles, self.inventory))

    def subject_units(self, built: Built) -> list[Unit]:
        """Each native module on its own, and any other module that has an exercise."""
        distribution = next(each for each in self.inventory.distributions if each.name == built.distribution)
        offer = candidates_of(distribution, self.inventory)
        names = [binary.module or "" for binary in offer.natives] or [*offer.packages, *offer.other_packages]
        return self._with_exercised([Unit((name,), built.distribution) for name in names], [built.distribution])

    def peer_units(self, peers: Sequence[Peer]) -> list[Unit]:
        units = []
        for peer in (peer for peer in peers if not peer.absent):
            names = peer.distributions or (peer.name,)
            own = [each for each in self.inventory.distributions if each.name in names]
            if peer.modules:
                found = [Unit(peer.modules, owner_of(peer.modules[0], self.inventory))]
            else:
                found = modules.units_of(own, self.lab, self.inventory, self.setting.profiles).units
            units += [replace(unit, is_peer=True) for unit in self._with_exercised(found, names)]
        return units

    def investigate(
        self, units: Sequence[Unit], endings: Sequence[Ending] = (), unload: Sequence[str] = ()
    ) -> Conclusion:
        brief = Brief(
            tuple(units),
            self.inventory,
            lambda _: self.setting.rerun(self.cell),
            linked_pairs(self.inventory) if len(units) > EXHAUSTIVE_UP_TO else (),
            self.setting.project.config.repeat,
            tuple(endings),
            tuple(unload),
        )
        return investigate(self.lab, brief)

    def _with_exercised(self, units: list[Unit], distributions: Sequence[str]) -> list[Unit]:
        others = modules.units_named(modules.uncovered(self.setting.exercises, units), self.inventory)
        return units + [unit for unit in others if unit.distribution in distributions]
