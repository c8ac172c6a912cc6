"""Tests one cell, and gathers its evidence."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from coimport.diagnose.merging import join_hazards, merge_causes
from coimport.errors import IncompleteError, UsageError
from coimport.gate.publishing import is_private, unpublishable
from coimport.gate.waivers import apply_waivers
from coimport.install.environments import provide_site
from coimport.model.binaries import Inventory
from coimport.model.findings import Culprit, Finding, Gap, Severity, ranked, verdict_of
from coimport.model.plans import Cell
from coimport.model.results import ContractRecord, ControlRecord, Evidence, WheelRecord
from coimport.model.scenarios import ScenarioRecord
from coimport.model.targets import Depth
from coimport.pipeline import modules
from coimport.pipeline.build import Built, unmatched_isolation
from coimport.pipeline.controls import run_controls
from coimport.pipeline.own_tests import run_own_tests
from coimport.pipeline.runnable import is_scanned_only
from coimport.pipeline.scan import binary_records
from coimport.pipeline.variants import Wheels, subjects_of
from coimport.pipeline.workbench import Setting, Workbench
from coimport.plan.absences import judge_absences
from coimport.plan.pins import installable
from coimport.scan.contents import merged
from coimport.scan.inventory import read_environment
from coimport.scan.rules import judge
from coimport.support import progress
from coimport.support.files import file_sha256
from coimport.trials.orders import Unit


@dataclass
class _Gathered:
    findings: list[Finding]
    gaps: list[Gap]
    depth: Depth = Depth.NONE
    gpu: bool = False
    exercised: set[str] = field(default_factory=set)
    scenarios: list[ScenarioRecord] = field(default_factory=list)
    contracts: list[ContractRecord] = field(default_factory=list)
    not_tried: list[str] = field(default_factory=list)


def run_cell(cell: Cell, wheels: Wheels, setting: Setting, blank: Evidence) -> Evidence:
    """`blank` is the cell's evidence with only its bindings filled in."""
    started, config = time.monotonic(), setting.project.config
    gathered = _Gathered(*judge_absences(cell))
    subjects: list[Built] = []
    controls: list[ControlRecord] = []
    try:
        subjects = [wheels[variant] for variant in subjects_of(cell, setting.project)]
        _require_isolated_modules(subjects, cell, setting)
        gathered.depth = Depth.SCANNED
        if is_scanned_only(cell):
            _scan(subjects, cell, setting, gathered)
        else:
            _probe(subjects, cell, setting, gathered)
            controls, gaps = run_controls(cell, wheels, setting)
            gathered.gaps += gaps
    except IncompleteError as error:
        gathered.gaps.append(Gap.of(error))
    for built in subjects:
        gathered.findings += [*built.findings, *_advice(built, cell, setting, gathered)]
    findings = ranked(apply_waivers(gathered.findings, config.waivers))
    return replace(
        blank,
        verdict=verdict_of(findings, gathered.gaps),
        depth=gathered.depth,
        findings=findings,
        incomplete=tuple(dict.fromkeys(gathered.gaps)),
        wheels=tuple(
            WheelRecord(
                each.distribution, each.wheel.name, file_sha256(each.wheel), each.distribution in gathered.exercised
            )
            for each in subjects
        ),
        scenarios=tuple(gathered.scenarios),
        controls=tuple(controls),
        contracts=tuple(gathered.contracts),
        binaries=tuple(record for each in subjects for record in binary_records(each.inventory)),
        gpu=gathered.gpu,
        not_tried=tuple(dict.fromkeys(gathered.not_tried)),
        seconds=round(time.monotonic() - started, 1),
    )


def _scan(subjects: Sequence[Built], cell: Cell, setting: Setting, gathered: _Gathered) -> None:
    site = provide_site(cell.target, installable(cell.peers, setting.project.root))
    inventory = merged([*(each.inventory for each in subjects), read_environment([site], cell.target.platform)])
    gathered.findings += _hazards(inventory, subjects, setting.rerun(cell))
    gathered.gaps += inventory.unreadable
    gathered.not_tried.append(f"This machine cannot run {cell.target.platform}, so no scenario and no control ran.")


def _probe(subjects: Sequence[Built], cell: Cell, setting: Setting, gathered: _Gathered) -> None:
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
    gathered.findings += join_hazards(merge_causes(seen), _hazards(bench.inventory, subjects, setting.rerun(cell)))
    tests = run_own_tests(subjects, [module for unit in peers for module in unit.modules], cell, setting)
    gathered.findings += tests.findings
    gathered.gaps += tests.gaps
    gathered.not_tried += tests.not_tried
    if tests.exercised:
        gathered.exercised.update(own)
    if config.contracts:
        _hold_to_contracts(bench, gathered)


def _hold_to_contracts(bench: Workbench, gathered: _Gathered) -> None:
    from coimport.pipeline.contracts import run_contracts

    project = bench.setting.project
    models = [project.root / path for path in project.config.models]
    records, findings, gaps = run_contracts(
        bench.prober, bench.inventory, bench.setting.profiles, names=project.config.contracts, models=models
    )
    gathered.contracts += records
    gathered.findings += findings
    gathered.gaps += gaps


def _hazards(inventory: Inventory, subjects: Sequence[Built], reproduce: str) -> list[Finding]:
    """Those that a subject has a part in. Its build has already judged its own ids."""
    own = {each.distribution for each in subjects}
    told = {finding.rule for each in subjects for finding in each.findings}
    involved = [each for each in judge(inventory) if any(culprit.distribution in own for culprit in each.culprits)]
    return [replace(each, reproduce=reproduce) for each in involved if each.rule not in told]


def _nothing_to_import(own: dict[str, list[Unit]], cell: Cell, bench: Workbench) -> list[Gap]:
    empty = [name for name, units in own.items() if not units]
    empty += [peer.name for peer in cell.peers if not peer.absent and not bench.peer_units([peer])]
    return [Gap(f"{name} has no module to import", "Check the wheel, or name one in a profile.") for name in empty]


def _require_isolated_modules(subjects: Sequence[Built], cell: Cell, setting: Setting) -> None:
    built = [module for each in subjects for module in each.modules]
    if unknown := unmatched_isolation(setting.project.config.isolation, built):
        hint = f"The native modules are: {', '.join(built) or 'none'}."
        raise UsageError(f"`isolation` names {', '.join(unknown)}, which {cell.id} did not build", hint)


def _require_exercised_modules(units: Sequence[Unit], cell: Cell, setting: Setting) -> None:
    absent = [f"{module}." for peer in cell.peers if peer.absent for module in setting.profiles.modules_of(peer.name)]
    absent += [f"{peer.name.replace('-', '_')}." for peer in cell.peers if peer.absent]
    unknown = [name for name in modules.uncovered(setting.exercises, units) if not f"{name}.".startswith(tuple(absent))]
    if unknown:
        hint = f"The modules are: {', '.join(unit.modules[0] for unit in units)}."
        raise UsageError(f"`exercises` names {', '.join(unknown)}, which no subject or peer has in {cell.id}", hint)


def _advice(built: Built, cell: Cell, setting: Setting, gathered: _Gathered) -> list[Finding]:
    found = []
    if gathered.depth in (Depth.NATIVE, Depth.WINE) and built.distribution not in gathered.exercised:
        module = next(iter(built.modules), built.distribution)
        found.append(
            Finding(
                "imports-only",
                Severity.WARNING,
                f"{built.distribution} has no exercise, so it was tested by imports only",
                (Culprit(built.distribution, built.wheel.name),),
                reproduce=setting.rerun(cell),
                mechanism="Many clashes show only when a module does native work, and above all when it throws.",
                maintainers=f'add `"{module}" = "tests/smoke.py"` to [tool.coimport.exercises]',
            )
        )
    if cell.build.is_release and not is_private(built.wheel) and (refusal := unpublishable(built.wheel)):
        found.append(refusal)
    return found
