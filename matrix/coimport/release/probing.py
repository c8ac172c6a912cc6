"""Runs a cell's wheels beside its peers."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from coimport.engine.accounts import exercised_distributions, ledger_of, nothing_loaded
from coimport.engine.composer import with_parents
from coimport.engine.examination import examine
from coimport.engine.exercises import packages_imported_by
from coimport.engine.merging import join_hazards, merge_causes
from coimport.engine.named import libraries_named, uncovered
from coimport.engine.orders import Unit
from coimport.engine.request import Role
from coimport.errors import UsageError
from coimport.gate.waivers import apply_waivers
from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Gap, Severity
from coimport.model.ledger import LedgerEntry
from coimport.model.plans import Cell
from coimport.model.programs import Roster
from coimport.model.records import ScenarioRecord
from coimport.model.results import ContractRecord, ControlRecord
from coimport.model.scenarios import Exercise
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Depth
from coimport.release.installed import CellRunner, InstalledCell, install_cell
from coimport.release.own_tests import run_own_tests
from coimport.release.setting import Setting
from coimport.rules import judge, read_rule
from coimport.support import progress
from coimport.support.words import some


@dataclass
class Gathered:
    """What is known of a cell so far. It is filled in step by step, so that a step which fails loses nothing."""

    findings: list[Finding]
    gaps: list[Gap]
    subjects: list[SubjectWheel] = field(default_factory=list)
    controls: list[ControlRecord] = field(default_factory=list)
    depth: Depth = Depth.NONE
    gpu: bool = False
    exercised: set[str] = field(default_factory=set)
    scenarios: list[ScenarioRecord] = field(default_factory=list)
    contracts: list[ContractRecord] = field(default_factory=list)
    not_tried: list[str] = field(default_factory=list)
    ledger: list[LedgerEntry] = field(default_factory=list)
    test_command: str = ""
    roster: Roster = field(default_factory=Roster)


def probe_cell(subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting, gathered: Gathered) -> None:
    config = setting.project.config
    installed = install_cell(subjects, cell, setting, *config.test_requirements)
    if cell.leaves_out:
        setting = replace(setting, exercises=_exercises_that_can_run(installed, gathered))
        installed = replace(installed, setting=setting)
    request = replace(
        installed.request(cell.peers),
        endings=config.endings,
        unload=tuple(library.path for library in libraries_named(config.unload, installed.inventory)),
        waive=lambda finding: apply_waivers([finding], config.waivers)[0],
    )
    progress.announce(f"{cell.id}: {', '.join(subject.distribution for subject in subjects)}")
    runner = CellRunner(installed)
    conclusion = examine(runner, request)
    # A module that the wheel lacks, or that cannot be imported, is the wheel's fault and not the config's.
    if all(finding.severity is not Severity.ERROR for finding in apply_waivers(gathered.findings, config.waivers)):
        _require_exercised_modules(conclusion.units, cell, setting)
    tests = run_own_tests(installed, conclusion)
    hazards = subject_hazards(runner.inventory_as_shipped(), subjects, setting.rerun(cell))
    named = [package.distribution.name for package in request.packages]
    ledger = ledger_of(request, conclusion.outcomes, named, conclusion.passed_over, tests.credit.attempts)
    peers = [package.distribution for package in request.packages if package.role is Role.PEER]

    gathered.depth, gathered.gpu = installed.prober.environment.interpreter.depth, conclusion.gpu
    gathered.roster = conclusion.roster or Roster()
    gathered.findings += join_hazards(merge_causes([*conclusion.findings, *tests.findings]), hazards, conclusion)
    gathered.gaps += _peers_with_nothing_to_import(conclusion.units, installed)
    gathered.gaps += nothing_loaded(peers, ledger, conclusion.passed_over, "Pin a version that works here.")
    gathered.gaps += [*installed.inventory.unreadable, *conclusion.gaps, *tests.gaps, *tests.credit.gaps]
    gathered.not_tried += [*conclusion.not_tried, *tests.not_tried, *tests.credit.not_tried]
    gathered.scenarios += [*conclusion.records, *tests.records]
    gathered.exercised |= exercised_distributions(conclusion.outcomes, conclusion.units) | tests.credit.exercised
    gathered.ledger += ledger
    gathered.test_command = "" if tests.findings else tests.credit.summary
    if config.contracts:
        _hold_to_contracts(installed, gathered)


def _exercises_that_can_run(installed: InstalledCell, gathered: Gathered) -> dict[str, Exercise]:
    """In a cell that leaves packages out, pass over each exercise that imports one which is not there."""
    there = set(sys.stdlib_module_names)
    for distribution in installed.inventory.distributions:
        there.update(re.split(r"[/.]", path)[0] for path in distribution.files)
    exercises = {}
    for module, exercise in installed.setting.exercises.items():
        helpers = {file.stem for file in Path(exercise.path or "").parent.glob("*.py")}
        if lacking := sorted(packages_imported_by(exercise) - there - helpers):
            gathered.not_tried.append(f"The exercise for {module} was not run: this cell lacks {some(lacking)}.")
        else:
            exercises[module] = exercise
    return exercises


def _hold_to_contracts(installed: InstalledCell, gathered: Gathered) -> None:
    from coimport.release.contracts import run_contracts

    project = installed.setting.project
    models = [project.root / path for path in project.config.models]
    records, findings, gaps = run_contracts(
        installed.prober, installed.inventory, installed.setting.profiles, names=project.config.contracts, models=models
    )
    gathered.contracts += records
    gathered.findings += findings
    gathered.gaps += gaps


def subject_hazards(inventory: Inventory, subjects: Sequence[SubjectWheel], reproduce: str) -> list[Finding]:
    """List those that a subject has a part in. Its build has already judged its own ids."""
    own = {subject.distribution for subject in subjects}
    told = {finding.rule for subject in subjects for finding in subject.findings}
    hazards = []
    for hazard in judge(inventory):
        if hazard.rule in told or not any(culprit.distribution in own for culprit in hazard.culprits):
            continue
        # A release must not destroy another's file, even if it holds only data.
        if read_rule(hazard.rule).needs_no_failure:
            hazard = replace(hazard, severity=Severity.ERROR)
        hazards.append(replace(hazard, reproduce=reproduce))
    return hazards


def _peers_with_nothing_to_import(units: Sequence[Unit], installed: InstalledCell) -> list[Gap]:
    found = {unit.distribution for unit in units}
    gaps = []
    for peer in installed.cell.peers:
        if not peer.absent and found.isdisjoint(part.distribution.name for part in installed.packages_of(peer)):
            gaps.append(Gap(f"{peer.name} has no module to import", "Check the wheel, or name one in a profile."))
    return gaps


def _require_exercised_modules(units: Sequence[Unit], cell: Cell, setting: Setting) -> None:
    """Refuse an exercise for a module that nothing has, unless it is that of a peer which is absent here."""
    if cell.leaves_out:
        return
    absent: set[str] = set()
    for peer in cell.peers:
        if peer.absent:
            absent.update([peer.name.replace("-", "_"), *setting.profiles.modules_of(peer.name)])
    unknown = [name for name in uncovered(setting.exercises, units) if absent.isdisjoint(with_parents(name))]
    if unknown:
        hint = f"The modules are: {', '.join(unit.modules[0] for unit in units)}."
        raise UsageError(f"`exercises` names {', '.join(unknown)}, which no subject or peer has in {cell.id}", hint)
