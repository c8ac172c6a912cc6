"""Tests one cell, and gathers its evidence."""

import time
from collections.abc import Sequence
from dataclasses import replace

from coimport.commands.matrix.controls import run_controls
from coimport.commands.matrix.probing import Gathered, probe_cell, subject_hazards
from coimport.commands.matrix.runnable import is_scanned_only
from coimport.commands.matrix.setting import Setting
from coimport.commands.matrix.variants import Wheels, controls_of
from coimport.commands.release_ledger import wheel_entries, why_scanned
from coimport.commands.scan import binary_records
from coimport.engine.system import describe_system
from coimport.errors import IncompleteError, UsageError
from coimport.gate.ledger import ledger_objections
from coimport.gate.publishing import is_private, unpublishable
from coimport.gate.waivers import apply_waivers
from coimport.install.environments import provide_site
from coimport.install.interpreters import find_interpreter
from coimport.install.requirements import name_of
from coimport.isolation.subjects import unmatched_isolation
from coimport.model.environments import Environment
from coimport.model.findings import Culprit, Finding, Gap, Severity, Verdict, ranked, verdict_of
from coimport.model.ledger import LedgerEntry, State
from coimport.model.plans import Cell
from coimport.model.results import ControlRecord, Evidence, System, WheelRecord
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Depth
from coimport.plan.absences import judge_absences
from coimport.plan.cells import skips_tests
from coimport.plan.pins import installable
from coimport.scan.contents import merged
from coimport.scan.inventory import read_environment
from coimport.support.files import file_sha256


def run_cell(cell: Cell, wheels: Wheels, setting: Setting, blank: Evidence) -> Evidence:
    """`blank` is the cell's evidence with only its bindings filled in."""
    started, config = time.monotonic(), setting.project.config
    gathered = Gathered(*judge_absences(cell))
    subjects: list[SubjectWheel] = []
    controls: list[ControlRecord] = []
    try:
        subjects = wheels.subjects(cell)
        _require_isolated_modules(subjects, cell, setting)
        gathered.depth = Depth.SCANNED
        if is_scanned_only(cell):
            _scan(subjects, cell, setting, gathered)
        else:
            probe_cell(subjects, cell, _setting_for(cell, wheels, setting, gathered), gathered)
            controls, gaps = run_controls(cell, wheels, setting) if controls_of(cell, setting.project) else ([], [])
            gathered.gaps += gaps
    except IncompleteError as error:
        gathered.gaps.append(Gap.of(error))
    for built in subjects:
        own = (replace(each, reproduce=each.reproduce or setting.rerun(cell)) for each in built.findings)
        gathered.findings += [*own, *_advice(built, cell, setting, gathered)]
    findings = ranked(apply_waivers(gathered.findings, config.waivers))
    evidence = replace(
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
        ran_on=_system(cell, gathered.depth),
        test_command=gathered.test_command,
        not_tried=tuple(dict.fromkeys(gathered.not_tried)),
        seconds=round(time.monotonic() - started, 1),
        ledger=tuple(gathered.ledger),
    )
    ledger = [*wheel_entries(evidence, cell), *gathered.ledger]
    if gathered.depth is Depth.SCANNED and not gathered.ledger:
        reason = why_scanned(cell) if is_scanned_only(cell) else "the cell stopped before anything ran"
        ledger += (LedgerEntry(b.distribution, b.file, State.SCANNED, reason, b.module) for b in evidence.binaries)
    evidence = replace(evidence, ledger=tuple(ledger))
    unaccounted = tuple(ledger_objections(evidence, config)) if evidence.verdict is Verdict.PASS else ()
    return replace(evidence, verdict=Verdict.INCOMPLETE, incomplete=unaccounted) if unaccounted else evidence


def _setting_for(cell: Cell, wheels: Wheels, setting: Setting, gathered: Gathered) -> Setting:
    """Without the tests and exercises that are meant for other cells."""
    project, elsewhere = setting.project, wheels.only_in_other_cells(cell, setting.exercises)
    gathered.not_tried += (f"The exercise for {name} was not run: only other wheels have it." for name in elsewhere)
    if skips_tests(cell, project.config):
        gathered.not_tried.append("`test-command` was not run, because `test-skip` matches this cell.")
        project = replace(project, config=replace(project.config, test_command=None))
    exercises = {name: each for name, each in setting.exercises.items() if name not in elsewhere}
    return replace(setting, project=project, exercises=exercises)


def _system(cell: Cell, depth: Depth) -> System:
    if depth in (Depth.NONE, Depth.SCANNED):
        return describe_system(None)
    interpreter = find_interpreter(cell.target.platform, cell.python, cell.target.arch, cell.target.libc)
    home = interpreter.executable.parent
    return describe_system(Environment(interpreter, home, interpreter.executable, (), home))


def _scan(subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting, gathered: Gathered) -> None:
    own = {each.distribution for each in subjects}
    pins = [pin for pin in installable(cell.peers, setting.project.root) if name_of(pin) not in own]
    sites = [provide_site(cell.target, pins)] if pins else []
    inventory = merged([*(each.inventory for each in subjects), read_environment(sites, cell.target.platform)])
    gathered.findings += subject_hazards(inventory, subjects, setting.rerun(cell))
    gathered.gaps += inventory.unreadable
    gathered.not_tried.append(f"The wheel was only scanned: {why_scanned(cell)}.")


def _require_isolated_modules(subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting) -> None:
    built = [module for each in subjects for module in each.modules]
    if not cell.wheels and (unknown := unmatched_isolation(setting.project.config.isolation, built)):
        hint = f"The native modules are: {', '.join(built) or 'none'}."
        raise UsageError(f"`isolation` names {', '.join(unknown)}, which {cell.id} did not build", hint)


def _advice(built: SubjectWheel, cell: Cell, setting: Setting, gathered: Gathered) -> list[Finding]:
    found = []
    is_imported = any(record.subject == built.distribution for record in gathered.scenarios)
    if is_imported and built.distribution not in gathered.exercised:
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
