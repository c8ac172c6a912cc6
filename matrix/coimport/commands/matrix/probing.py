"""Runs a cell's wheels beside its peers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from coimport.commands.matrix.installed import InstalledCell, install_cell
from coimport.commands.matrix.own_tests import run_own_tests
from coimport.commands.matrix.setting import Setting
from coimport.engine import modules
from coimport.engine.accounts import exercised_distributions, ledger_of
from coimport.engine.examination import examine
from coimport.engine.merging import join_hazards, merge_causes
from coimport.engine.orders import Unit
from coimport.errors import UsageError
from coimport.gate.waivers import apply_waivers
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Gap
from coimport.model.ledger import LedgerEntry
from coimport.model.plans import Cell
from coimport.model.results import ContractRecord
from coimport.model.scenarios import ScenarioRecord
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Depth
from coimport.rules import judge
from coimport.support import progress


@dataclass
class Gathered:
    findings: list[Finding]
    gaps: list[Gap]
    depth: Depth = Depth.NONE
    gpu: bool = False
    exercised: set[str] = field(default_factory=set)
    scenarios: list[ScenarioRecord] = field(default_factory=list)
    contracts: list[ContractRecord] = field(default_factory=list)
    not_tried: list[str] = field(default_factory=list)
    ledger: list[LedgerEntry] = field(default_factory=list)
    test_command: str = ""


def probe_cell(subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting, gathered: Gathered) -> None:
    config, installed = setting.project.config, install_cell(subjects, cell, setting)
    request = replace(
        installed.request(cell.peers),
        endings=config.endings,
        unload=tuple(each.path for each in modules.libraries_named(config.unload, installed.inventory)),
        waive=lambda finding: apply_waivers([finding], config.waivers)[0],
    )
    progress.announce(f"{cell.id}: {', '.join(each.distribution for each in subjects)}")
    conclusion = examine(installed.prober, request)
    _require_exercised_modules(conclusion.units, cell, setting)
    peers = [module for unit in conclusion.units if unit.is_peer for module in unit.modules]
    importable = [m for m in peers if any(each.passed and m in each.scenario.order for each in conclusion.outcomes)]
    tests = run_own_tests(installed, importable, [each for each in peers if each in conclusion.dying], request)
    hazards = subject_hazards(installed.inventory, subjects, setting.rerun(cell))
    named = [each.distribution.name for each in request.packages]

    gathered.depth, gathered.gpu = installed.prober.environment.interpreter.depth, conclusion.gpu
    gathered.findings += join_hazards(merge_causes([*conclusion.findings, *tests.findings]), hazards, conclusion)
    gathered.gaps += [*_nothing_to_import(conclusion.units, installed), *installed.inventory.unreadable]
    gathered.gaps += [*conclusion.gaps, *tests.gaps]
    gathered.not_tried += [*conclusion.not_tried, *tests.not_tried]
    gathered.scenarios += conclusion.records
    gathered.exercised |= exercised_distributions(conclusion.outcomes, conclusion.units) | tests.exercised
    gathered.ledger += ledger_of(request, conclusion.outcomes, named, conclusion.passed_over, tests.attempts)
    gathered.test_command = tests.summary
    if config.contracts:
        _hold_to_contracts(installed, gathered)


def _hold_to_contracts(installed: InstalledCell, gathered: Gathered) -> None:
    from coimport.commands.contracts import run_contracts

    project = installed.setting.project
    models = [project.root / path for path in project.config.models]
    records, findings, gaps = run_contracts(
        installed.prober, installed.inventory, installed.setting.profiles, names=project.config.contracts, models=models
    )
    gathered.contracts += records
    gathered.findings += findings
    gathered.gaps += gaps


def subject_hazards(inventory: Inventory, subjects: Sequence[SubjectWheel], reproduce: str) -> list[Finding]:
    """Those that a subject has a part in. Its build has already judged its own ids."""
    own = {each.distribution for each in subjects}
    told = {finding.rule for each in subjects for finding in each.findings}
    involved = [each for each in judge(inventory) if any(culprit.distribution in own for culprit in each.culprits)]
    return [replace(each, reproduce=reproduce) for each in involved if each.rule not in told]


def _nothing_to_import(units: Sequence[Unit], installed: InstalledCell) -> list[Gap]:
    found = {unit.distribution for unit in units}
    hints = {
        name: f'If it holds only libraries or data, add "{name}" = "the reason" to [tool.coimport.excused].'
        for name in (each.distribution for each in installed.subjects)
        if name not in found and not (name in installed.setting.project.config.excused and len(installed.subjects) > 1)
    }
    for peer in (peer for peer in installed.cell.peers if not peer.absent):
        if found.isdisjoint(each.distribution.name for each in installed.packages_of(peer)):
            hints[peer.name] = "Check the wheel, or name one in a profile."
    return [Gap(f"{name} has no module to import", hint) for name, hint in hints.items()]


def _require_exercised_modules(units: Sequence[Unit], cell: Cell, setting: Setting) -> None:
    absent = [f"{module}." for peer in cell.peers if peer.absent for module in setting.profiles.modules_of(peer.name)]
    absent += [f"{peer.name.replace('-', '_')}." for peer in cell.peers if peer.absent]
    unknown = [name for name in modules.uncovered(setting.exercises, units) if not f"{name}.".startswith(tuple(absent))]
    if unknown:
        hint = f"The modules are: {', '.join(unit.modules[0] for unit in units)}."
        raise UsageError(f"`exercises` names {', '.join(unknown)}, which no subject or peer has in {cell.id}", hint)
