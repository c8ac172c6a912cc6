"""Tests one cell, and gathers its evidence."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from coimport.engine.system import describe_system
from coimport.errors import IncompleteError, UsageError
from coimport.gate.ledger import ledger_objections
from coimport.gate.objections import Objection
from coimport.gate.promise import promise_objections
from coimport.gate.publishing import is_private, unpublishable
from coimport.gate.waivers import apply_waivers
from coimport.hosts.base import is_recorder_off
from coimport.install.environments import provide_site
from coimport.install.interpreters import find_interpreter
from coimport.install.requirements import name_of
from coimport.isolation.subjects import unmatched_isolation
from coimport.model.config import Config
from coimport.model.environments import Environment, Interpreter
from coimport.model.findings import Culprit, Finding, Gap, Severity, Verdict, ranked, verdict_of
from coimport.model.ledger import LedgerEntry, State
from coimport.model.plans import Cell
from coimport.model.results import BinaryRecord, Evidence, System, WheelRecord, binary_records
from coimport.model.subjects import SubjectWheel
from coimport.model.targets import Depth
from coimport.plan.absences import judge_absences
from coimport.plan.cells import config_in, skips_tests
from coimport.plan.pins import installable
from coimport.release.builtin_controls import run_builtin_controls
from coimport.release.controls import run_declared_controls
from coimport.release.ledger import wheel_entries, why_scanned
from coimport.release.probing import Gathered, probe_cell, subject_hazards
from coimport.release.runnable import is_scanned_only
from coimport.release.setting import Setting
from coimport.release.variants import Wheels
from coimport.release.wheel_faults import wheel_faults
from coimport.scan.contents import merged
from coimport.scan.inventory import read_environment
from coimport.support.files import file_sha256


def run_cell(cell: Cell, wheels: Wheels, setting: Setting, blank: Evidence) -> Evidence:
    """Test the cell, and fill in `blank`, which holds only what binds the evidence to this run."""
    started, config = time.monotonic(), config_in(cell, setting.project.config)
    setting = replace(setting, project=replace(setting.project, config=config))
    gathered = _gather(cell, wheels, setting)
    evidence = _evidence_of(gathered, blank, cell, config)
    evidence = replace(evidence, ledger=_ledger_of(evidence, cell), seconds=round(time.monotonic() - started, 1))
    if evidence.verdict is Verdict.PASS:
        return _held_to_the_gate(evidence, cell, config)
    return evidence


def _gather(cell: Cell, wheels: Wheels, setting: Setting) -> Gathered:
    """Get the wheels, read their bytes, and run the promised programs and the controls, as far as that can go."""
    findings, gaps = judge_absences(cell)
    gathered = Gathered(findings, gaps)
    try:
        gathered.subjects = subjects = wheels.subjects(cell)
        _require_isolated_modules(subjects, cell, setting)
        gathered.depth = Depth.SCANNED
        gathered.findings = [*wheel_faults(subjects, cell, setting, wheels.given), *gathered.findings]
        if is_scanned_only(cell):
            _scan(subjects, cell, setting, gathered)
        else:
            _run(subjects, cell, wheels, setting, gathered)
    except IncompleteError as error:
        gathered.gaps.append(Gap.of(error))
    for subject in gathered.subjects:
        for finding in subject.findings:
            gathered.findings.append(replace(finding, reproduce=finding.reproduce or setting.rerun(cell)))
        gathered.findings += _advice(subject, cell, setting, gathered)
    return gathered


def _run(subjects: Sequence[SubjectWheel], cell: Cell, wheels: Wheels, setting: Setting, gathered: Gathered) -> None:
    """Run the promised programs and the controls. The built-in ones mostly wait, so they run beside the rest."""
    with ThreadPoolExecutor(1) as background:
        running = background.submit(run_builtin_controls, _interpreter_of(cell))
        probe_cell(subjects, cell, _setting_for(cell, wheels, setting, gathered), gathered)
        declared, gaps = run_declared_controls(cell, wheels, setting)
        builtin, unseen = running.result()
    gathered.controls = [*declared, *builtin]
    gathered.gaps += [*gaps, *unseen]


def _interpreter_of(cell: Cell) -> Interpreter:
    return find_interpreter(cell.target.platform, cell.python, cell.target.arch, cell.target.libc)


def _evidence_of(gathered: Gathered, blank: Evidence, cell: Cell, config: Config) -> Evidence:
    findings = ranked(apply_waivers(gathered.findings, config.waivers))
    wheels = []
    binaries: list[BinaryRecord] = []
    for subject in gathered.subjects:
        is_exercised = subject.distribution in gathered.exercised
        wheels.append(WheelRecord(subject.distribution, subject.wheel.name, file_sha256(subject.wheel), is_exercised))
        binaries += binary_records(subject.inventory)
    return replace(
        blank,
        verdict=verdict_of(findings, gathered.gaps),
        depth=gathered.depth,
        findings=findings,
        incomplete=tuple(dict.fromkeys(gathered.gaps)),
        wheels=tuple(wheels),
        scenarios=tuple(gathered.scenarios),
        controls=tuple(gathered.controls),
        contracts=tuple(gathered.contracts),
        binaries=tuple(binaries),
        gpu=gathered.gpu,
        ran_on=_system(cell, gathered.depth),
        test_command=gathered.test_command,
        not_tried=tuple(dict.fromkeys(gathered.not_tried)),
        ledger=tuple(gathered.ledger),
        roster=gathered.roster,
        without_recorder=is_recorder_off(),
    )


def _ledger_of(evidence: Evidence, cell: Cell) -> tuple[LedgerEntry, ...]:
    """Add the wheels themselves to the ledger, and their binaries if nothing ran to account for them."""
    ledger = [*wheel_entries(evidence, cell), *evidence.ledger]
    if evidence.depth is Depth.SCANNED and not evidence.ledger:
        reason = why_scanned(cell) if is_scanned_only(cell) else "the cell stopped before anything ran"
        for binary in evidence.binaries:
            ledger.append(LedgerEntry(binary.distribution, binary.file, State.SCANNED, reason, binary.module))
    return tuple(ledger)


def _held_to_the_gate(evidence: Evidence, cell: Cell, config: Config) -> Evidence:
    """Call a cell incomplete now if the gate would find something lacking in its evidence."""
    objections: list[Objection] = list(ledger_objections(evidence, cell, config))
    if not objections and evidence.roster and evidence.depth is not Depth.SCANNED:
        objections += promise_objections(evidence, evidence.roster, cell, config)
    gaps = tuple(found if isinstance(found, Gap) else Gap(found.message, found.today) for found in objections)
    return replace(evidence, verdict=Verdict.INCOMPLETE, incomplete=gaps) if gaps else evidence


def _setting_for(cell: Cell, wheels: Wheels, setting: Setting, gathered: Gathered) -> Setting:
    """Leave out the tests and exercises that are meant for other cells."""
    project, elsewhere = setting.project, wheels.only_in_other_cells(cell, setting.exercises)
    for name in elsewhere:
        gathered.not_tried.append(f"The exercise for {name} was not run: only other wheels have it.")
    if cell.leaves_out:
        gathered.not_tried.append(
            f"This cell is for {cell.varied_pin}, which the whole cell cannot install. "
            f"It goes without {', '.join(cell.leaves_out)}, and runs no `test-command`."
        )
    if skips_tests(cell, project.config):
        gathered.not_tried.append("`test-command` was not run, because `test-skip` matches this cell.")
        project = replace(project, config=replace(project.config, test_command=None))
    exercises = {name: exercise for name, exercise in setting.exercises.items() if name not in elsewhere}
    return replace(setting, project=project, exercises=exercises)


def _system(cell: Cell, depth: Depth) -> System:
    if not depth.has_run:
        return describe_system(None)
    interpreter = _interpreter_of(cell)
    home = interpreter.executable.parent
    return describe_system(Environment(interpreter, home, interpreter.executable, (), home))


def _scan(subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting, gathered: Gathered) -> None:
    own = {subject.distribution for subject in subjects}
    pins = [pin for pin in installable(cell.peers, setting.project.root) if name_of(pin) not in own]
    sites = [provide_site(cell.target, pins)] if pins else []
    inventory = merged([*(subject.inventory for subject in subjects), read_environment(sites, cell.target.platform)])
    gathered.findings += subject_hazards(inventory, subjects, setting.rerun(cell))
    gathered.gaps += inventory.unreadable
    gathered.not_tried.append(f"The wheel was only scanned: {why_scanned(cell)}.")


def _require_isolated_modules(subjects: Sequence[SubjectWheel], cell: Cell, setting: Setting) -> None:
    built: list[str] = []
    for subject in subjects:
        built += subject.modules
    if cell.wheels or cell.leaves_out:
        return
    if unknown := unmatched_isolation(setting.project.config.isolation, built):
        hint = f"The native modules are: {', '.join(built) or 'none'}."
        raise UsageError(f"`isolation` names {', '.join(unknown)}, which {cell.id} did not build", hint)


def _advice(built: SubjectWheel, cell: Cell, setting: Setting, gathered: Gathered) -> list[Finding]:
    found = []
    is_imported = any(record.subject == built.distribution for record in gathered.scenarios)
    if is_imported and built.distribution not in gathered.exercised and not cell.leaves_out:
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
