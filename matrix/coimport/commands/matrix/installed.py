"""Built wheels installed beside a cell's peers, ready for scenarios."""

from collections.abc import Sequence
from dataclasses import replace

from coimport.commands.matrix.setting import Setting, install_beside_peers
from coimport.engine import modules
from coimport.engine.candidates import candidates_of, owner_of
from coimport.engine.investigation import Brief, Conclusion, investigate
from coimport.engine.lab import Lab
from coimport.engine.links import linked_pairs
from coimport.engine.orders import EXHAUSTIVE_UP_TO, Unit
from coimport.model.plans import Cell, Peer
from coimport.model.scenarios import Ending
from coimport.model.subjects import SubjectWheel
from coimport.probe.prober import Prober
from coimport.scan.inventory import read_environment


class Workbench:
    def __init__(self, wheels: Sequence[SubjectWheel], cell: Cell, setting: Setting) -> None:
        self.cell, self.setting = cell, setting
        self.environment = install_beside_peers(wheels, cell, setting.project)
        self.inventory = read_environment(self.environment.site_dirs, cell.target.platform)
        self.prober = Prober(self.environment, setting.project.config.timeout)
        self.lab = Lab(self.prober, modules.exercise_finder(setting.exercises, setting.profiles, self.inventory))

    def subject_units(self, built: SubjectWheel) -> list[Unit]:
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
