"""Runs a cell's wheels beside its peers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from coimport.commands.matrix.installed import Workbench
from coimport.commands.matrix.own_tests import run_own_tests
from coimport.commands.matrix.setting import Setting
from coimport.engine import modules
from coimport.engine.merging import join_hazards, merge_causes
from coimport.engine.orders import Unit
from coimport.errors import UsageError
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
    config, bench = setting.project.config, Workbench(subjects, cell, setting)
    peers, own = bench.peer_units(cell.peers), {each.distribution: bench.subject_units(each) for each in subjects}
    _require_exercised_modules([*peers, *(unit for units in own.values() for unit in units)], cell, setting)
    unload = modules.libraries_named(config.unload, bench.inventory)
    seen: list[Finding] = []
    gathered.gaps += _nothing_to_import(own, cell, bench)
    gathered.gaps += bench.inventory.unreadable
    for name, units in own.items():
        progress.announce(f"{cell.id}: {name}")
        # Each library is closed beside the subject that ships it; a peer's, beside every subject.
        closed = [each.path for each in unload if each.distribution == name or each.distribution not in own]
        known = len(bench.lab.trials)
        conclusion = bench.investigate([*units, *peers], config.endings, closed)
        seen += conclusion.findings
        gathered.gaps += conclusion.gaps
        gathered.not_tried += conclusion.not_tried
        gathered.gpu |= conclusion.gpu
        gathered.scenarios += bench.lab.records(name, since=known)
        if any(bench.lab.scenario(unit.modules).exercises for unit in units):
            gathered.exercised.add(name)
    gathered.depth = bench.environment.interpreter.depth
    gathered.findings += join_hazards(
        merge_causes(seen), subject_hazards(bench.inventory, subjects, setting.rerun(cell))
    )
    tests = run_own_tests(subjects, [module for unit in peers for module in unit.modules], cell, setting)
    gathered.findings += tests.findings
    gathered.gaps += tests.gaps
    gathered.not_tried += tests.not_tried
    if tests.exercised:
        gathered.exercised.update(own)
    if config.contracts:
        _hold_to_contracts(bench, gathered)


def _hold_to_contracts(bench: Workbench, gathered: Gathered) -> None:
    from coimport.commands.contracts import run_contracts

    project = bench.setting.project
    models = [project.root / path for path in project.config.models]
    records, findings, gaps = run_contracts(
        bench.prober, bench.inventory, bench.setting.profiles, names=project.config.contracts, models=models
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


def _nothing_to_import(own: dict[str, list[Unit]], cell: Cell, bench: Workbench) -> list[Gap]:
    empty = [name for name, units in own.items() if not units]
    empty += [peer.name for peer in cell.peers if not peer.absent and not bench.peer_units([peer])]
    return [Gap(f"{name} has no module to import", "Check the wheel, or name one in a profile.") for name in empty]


def _require_exercised_modules(units: Sequence[Unit], cell: Cell, setting: Setting) -> None:
    absent = [f"{module}." for peer in cell.peers if peer.absent for module in setting.profiles.modules_of(peer.name)]
    absent += [f"{peer.name.replace('-', '_')}." for peer in cell.peers if peer.absent]
    unknown = [name for name in modules.uncovered(setting.exercises, units) if not f"{name}.".startswith(tuple(absent))]
    if unknown:
        hint = f"The modules are: {', '.join(unit.modules[0] for unit in units)}."
        raise UsageError(f"`exercises` names {', '.join(unknown)}, which no subject or peer has in {cell.id}", hint)
