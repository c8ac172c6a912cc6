"""Runs the project's variants that must fail, to prove that a cell can see their faults."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name

from coimport.engine.examination import examine
from coimport.errors import IncompleteError
from coimport.gate.controls import control_objections
from coimport.model.config import Control
from coimport.model.findings import Finding, Gap, verdict_of
from coimport.model.plans import Cell
from coimport.model.results import ControlRecord
from coimport.release.installed import CellRunner, install_cell
from coimport.release.setting import Setting
from coimport.release.variants import Wheels, controls_of, variants_of
from coimport.support import progress


def run_declared_controls(cell: Cell, wheels: Wheels, setting: Setting) -> tuple[list[ControlRecord], list[Gap]]:
    if not controls_of(cell, setting.project):
        return [], []
    records: list[ControlRecord] = []
    gaps = []
    for control in controls_of(cell, setting.project):
        progress.announce(f"{cell.id}: the control {control.name}")
        try:
            records += _run(control, cell, wheels, setting)
        except IncompleteError as error:
            gaps.append(Gap(f"the control {control.name}: {error.message}", error.hint, error.output))
    objections = control_objections(records, cell, setting.project.config.controls)
    return records, gaps or list(objections)


def _run(control: Control, cell: Cell, wheels: Wheels, setting: Setting) -> Iterator[ControlRecord]:
    built = [wheels[variant] for variant in variants_of(control, cell)]
    if not control.beside and _as_stated(control, built[0].findings):  # the build has shown it already
        yield _record(control, built[0].findings, (), None)
        return
    if control.requires:
        cell = replace(cell, peers=())
    installed = install_cell(built, cell, setting, *control.requires)
    named = set(map(canonicalize_name, control.beside))
    for peer in [peer for peer in cell.peers if peer.name in named and not peer.absent] if named else [None]:
        conclusion = examine(CellRunner(installed), installed.request([peer] if peer else []))
        findings = (*conclusion.findings, *built[0].findings)
        yield _record(control, findings, conclusion.gaps, peer.name if peer else control.partner)


def _record(control: Control, findings: Sequence[Finding], gaps: Sequence[Gap], beside: str | None) -> ControlRecord:
    verdict = verdict_of(findings, gaps)
    return ControlRecord(control.name, control.rule, verdict, _as_stated(control, findings), tuple(findings), beside)


def _as_stated(control: Control, findings: Sequence[Finding]) -> bool:
    return any(map(control.is_shown_by, findings))
