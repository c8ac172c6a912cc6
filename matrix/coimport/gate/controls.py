"""Whether a cell's controls ran and failed as the config states."""

from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from coimport.gate.objections import Objection
from coimport.model.config import Control
from coimport.model.findings import Gap, Verdict
from coimport.model.plans import Cell
from coimport.model.results import ControlRecord

_HINT = "Until it fails as stated, the cell has not shown that it can see that fault."


def control_objections(
    records: Sequence[ControlRecord], cell: Cell, declared: Sequence[Control]
) -> Iterator[Objection]:
    present = {peer.name for peer in cell.peers if not peer.absent}
    controls = {c.name: c for c in declared if c.applies_to(cell.build.target.platform, cell.build.toolchain)}
    for control in controls.values():
        ran = {canonicalize_name(record.beside or "") for record in records if record.name == control.name}
        if not control.beside and not ran:
            yield Gap(f"the control {control.name} has no result", _HINT)
        for peer in sorted(present.intersection(map(canonicalize_name, control.beside)) - ran):
            yield Gap(f"the control {control.name} has no result beside {peer}", _HINT)
    for record in records:
        if fault := _fault(record, controls.get(record.name)):
            yield Gap(
                f"the control {record.name} {fault}" + (f" beside {record.beside}" if record.beside else ""), _HINT
            )


def _fault(record: ControlRecord, control: Control | None) -> str | None:
    if record.verdict is not Verdict.FAIL:
        return "passed" if record.verdict is Verdict.PASS else "could not run"
    stated = control or Control(record.name, "", record.expected)
    shown = any(map(stated.is_shown_by, record.findings))
    return None if shown and record.as_stated else f"did not fail by {stated.rule} as stated"
