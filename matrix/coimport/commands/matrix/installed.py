"""A cell's wheels installed beside its peers, and the request that the engine gets for them."""

from collections.abc import Sequence
from dataclasses import dataclass

from coimport.commands.matrix.setting import Setting, install_beside_peers
from coimport.engine.request import Package, Request, Role
from coimport.model.binaries import Inventory
from coimport.model.plans import Cell, Peer
from coimport.model.subjects import SubjectWheel
from coimport.probe.prober import Prober
from coimport.rules.evidence.frames import distribution_of_module
from coimport.scan.inventory import read_environment


@dataclass(frozen=True)
class InstalledCell:
    subjects: Sequence[SubjectWheel]
    cell: Cell
    setting: Setting
    inventory: Inventory
    prober: Prober

    def request(self, peers: Sequence[Peer]) -> Request:
        config, installed = self.setting.project.config, {each.name: each for each in self.inventory.distributions}
        own = [Package(installed[each.distribution], Role.SUBJECT) for each in self.subjects]
        others = [package for peer in peers if not peer.absent for package in self.packages_of(peer)]
        return Request(
            self.inventory,
            (*own, *(each for each in others if each.distribution not in [e.distribution for e in own])),
            exercises=self.setting.exercises,
            profile_exercise=lambda module: self.setting.profiles.exercise_for(module, installed),
            reproduce=lambda *_: self.setting.rerun(self.cell),
            repeat=config.repeat,
            alternatives=config.alternatives,
            excused=config.excused,
            fix_flag="coimport check --fix DIR",
        )

    def packages_of(self, peer: Peer) -> list[Package]:
        names = peer.distributions or (peer.name,)
        found = [each for each in self.inventory.distributions if each.name in names]
        if not peer.modules:
            return [Package(each, Role.PEER, self.setting.profiles.modules_of(each.name)) for each in found]
        owner = distribution_of_module(peer.modules[0], self.inventory)
        owners = [each for each in self.inventory.distributions if each.name == owner] or found[:1]
        return [Package(each, Role.PEER, peer.modules) for each in owners]


def install_cell(subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting, *more: str) -> InstalledCell:
    environment = install_beside_peers(subjects, cell, setting.project, *more)
    inventory = read_environment(environment.site_dirs, cell.target.platform)
    return InstalledCell(subjects, cell, setting, inventory, Prober(environment, setting.project.config.timeout))
