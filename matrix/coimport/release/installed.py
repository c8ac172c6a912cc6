"""A cell's wheels installed beside its peers, and the request that the engine gets for them."""

import contextlib
import importlib.metadata
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from coimport.engine.request import Package, Request, Role
from coimport.install.environments import provide_environment
from coimport.install.requirements import name_of
from coimport.model.attempts import Attempt
from coimport.model.binaries import Inventory
from coimport.model.environments import Environment
from coimport.model.plans import Cell, Peer
from coimport.model.scenarios import Scenario
from coimport.model.subjects import SubjectWheel
from coimport.plan.pins import installable
from coimport.plan.wanted import applies_on
from coimport.probe.prober import Prober
from coimport.release.setting import Setting, install_beside_peers
from coimport.rules.evidence.frames import distribution_of_module
from coimport.scan.inventory import read_environment, read_wheels


@dataclass(frozen=True)
class InstalledCell:
    subjects: Sequence[SubjectWheel]
    cell: Cell
    setting: Setting
    inventory: Inventory
    prober: Prober

    def request(self, peers: Sequence[Peer]) -> Request:
        config = self.setting.project.config
        installed = {distribution.name: distribution for distribution in self.inventory.distributions}
        packages = [Package(installed[subject.distribution], Role.SUBJECT) for subject in self.subjects]
        partners = []
        for peer in peers:
            if not peer.absent:
                partners += self.packages_of(peer)
        for package in [*partners, *self._native_dependencies()]:
            taken = [other for other in packages if other.distribution == package.distribution]
            # Only peers may share a distribution, each with modules of its own.
            if not taken or (package.role is Role.PEER and taken[0].role is Role.PEER):
                packages.append(package)
        return Request(
            self.inventory,
            tuple(packages),
            exercises=self.setting.exercises,
            profile_exercise=lambda module: self.setting.profiles.exercise_for(module, installed),
            reproduce=lambda *_: self.setting.rerun(self.cell),
            repeat=config.repeat,
            alternatives=config.alternatives,
            excused=config.excused,
            fix_flag="coimport check --fix DIR",
            can_fork=self.cell.target.can_fork,
        )

    def packages_of(self, peer: Peer) -> list[Package]:
        names = peer.distributions or (peer.name,)
        found = [distribution for distribution in self.inventory.distributions if distribution.name in names]
        if not peer.modules:
            return [Package(part, Role.PEER, self.setting.profiles.modules_of(part.name), names) for part in found]
        owner = distribution_of_module(peer.modules[0], self.inventory)
        owners = [distribution for distribution in self.inventory.distributions if distribution.name == owner]
        return [Package(part, Role.PEER, peer.modules, names) for part in owners or found[:1]]

    def _native_dependencies(self) -> list[Package]:
        """List what the wheels require directly, and has extension modules or a profile."""
        own = {subject.distribution for subject in self.subjects}
        required: set[str] = set()
        for distribution in self.inventory.distributions:
            if distribution.name in own:
                required.update(distribution.requires)
        native = {binary.distribution for binary in self.inventory.binaries}
        packages = []
        for distribution in self.inventory.distributions:
            if distribution.name in required & native:
                modules = self.setting.profiles.modules_of(distribution.name)
                packages.append(Package(distribution, Role.DEPENDENCY, modules))
        return packages


class CellRunner:
    """Runs a scenario in the cell's environment, or in one that has only the distributions that it names."""

    def __init__(self, installed: InstalledCell) -> None:
        self._installed, self._prober = installed, installed.prober
        self.jobs, self.timeout, self.preload = self._prober.jobs, self._prober.timeout, self._prober.preload
        self._apart: dict[tuple[str, ...], Prober] = {}
        self._lock = threading.Lock()

    def run(self, scenario: Scenario, timeout: float | None = None) -> Attempt:
        names = (scenario.apart,) if scenario.apart else scenario.only
        prober = self._prober_for(*names) if names else self._prober
        return prober.run(scenario, timeout)

    def locate(self, library: str) -> Path:
        return self._prober.locate(library)

    def inventory_as_shipped(self) -> Inventory:
        """Of two `__init__.py` files at one path, only the last is on disk. Read each where nothing overwrites it."""
        installed, inventory = self._installed, self._installed.inventory
        own = {subject.distribution for subject in installed.subjects}
        if not _share_a_package(inventory, own):
            return inventory
        sites = self._prober_for("(the partners)").environment.site_dirs
        partners = read_environment(sites, installed.cell.target.platform)
        wheels = read_wheels([subject.wheel for subject in installed.subjects])
        shipped = {distribution.name: distribution for distribution in (*partners.distributions, *wheels.distributions)}
        distributions = []
        for distribution in inventory.distributions:
            whole = shipped.get(distribution.name, distribution)
            distributions.append(replace(distribution, stubs=whole.stubs, namespaces=whole.namespaces))
        return replace(inventory, distributions=tuple(distributions))

    def _prober_for(self, *names: str) -> Prober:
        with self._lock:
            if names not in self._apart:
                self._apart[names] = self._install_apart(names)
        return self._apart[names]

    def _install_apart(self, names: Sequence[str]) -> Prober:
        """Install a wheel, and any others that are named, with what they declare. Or else the partners alone."""
        installed = self._installed
        wheels = {subject.distribution: str(subject.wheel) for subject in installed.subjects}
        pins = {name_of(pin): pin for pin in installable(installed.cell.peers, installed.setting.project.root)}
        if names[0] in wheels:
            wanted = list(names)
            for peer in installed.cell.peers:
                if not {peer.name, *peer.distributions}.isdisjoint(names[1:]):
                    wanted += [peer.name, *peer.distributions]
            needed = _with_their_requirements(wanted, self._prober.environment)
            lines = [line for other, line in (pins | wheels).items() if other in needed]
        else:
            for package in installed.request(peers=()).packages:
                dependency = package.distribution
                pins.setdefault(dependency.name, f"{dependency.name}=={dependency.version}")
            lines = [line for other, line in pins.items() if other not in wheels]
        environment = provide_environment(self._prober.environment.interpreter, lines)
        return Prober(installed.setting.profiles.with_variables(environment), self.timeout)


def _share_a_package(inventory: Inventory, own: set[str]) -> bool:
    for ours, other in permutations(inventory.distributions, 2):
        if ours.name in own and any(path.endswith("/__init__.py") for path in ours.files.keys() & other.files.keys()):
            return True
    return False


def _with_their_requirements(wanted: Sequence[str], environment: Environment) -> list[str]:
    """List distributions and all that they require here. A requirement whose marker is false is not among them."""
    sites, target = list(map(str, environment.site_dirs)), environment.interpreter.target
    names = list(wanted)
    for user in names:
        for distribution in importlib.metadata.distributions(name=user, path=sites):
            for line in distribution.requires or ():
                with contextlib.suppress(ValueError):  # the installer has the last word
                    requirement = Requirement(line)
                    if applies_on(requirement, target) and canonicalize_name(requirement.name) not in names:
                        names.append(canonicalize_name(requirement.name))
    return names


def install_cell(subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting, *more: str) -> InstalledCell:
    environment = setting.profiles.with_variables(install_beside_peers(subjects, cell, setting.project, *more))
    inventory = read_environment(environment.site_dirs, cell.target.platform)
    return InstalledCell(subjects, cell, setting, inventory, Prober(environment, setting.project.config.timeout))
