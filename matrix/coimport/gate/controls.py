"""Whether a cell's controls ran and failed as stated."""

from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from coimport.model.builtin_controls import builtin_controls
from coimport.model.config import Control
from coimport.model.findings import Gap, Verdict
from coimport.model.plans import Cell
from coimport.model.results import ControlRecord
from coimport.model.targets import Target

_HINT = "Until it fails as stated, the cell has not shown that it can see that fault."
_BLIND_HINT = (
    "A pass here would prove nothing. Reinstall coimport, look for a wrapper around Python or a preloaded library, "
    "and try again with `coimport doctor`."
)


def builtin_objections(records: Sequence[ControlRecord], target: Target, *, without_recorder: bool) -> Iterator[Gap]:
    """Names each fault that the cell's machine was not shown to see."""
    for control in builtin_controls(target, without_recorder=without_recorder):
        own = [record for record in records if record.name == control.name]
        if not own:
            yield Gap(f"the control {control.name} has no result", "Run the cell again with this version of coimport.")
        for record in own:
            if fault := _fault(record, control.stated):
                seen = "".join(f" ({finding.message})" for finding in record.findings)
                message = f"this machine cannot see {control.fault}: the control {control.name} {fault}{seen}"
                yield Gap(message, _BLIND_HINT)


def control_objections(records: Sequence[ControlRecord], cell: Cell, declared: Sequence[Control]) -> Iterator[Gap]:
    """Holds the project's own controls to what its config states."""
    present = {peer.name for peer in cell.peers if not peer.absent}
    controls = {}
    for control in declared:
        if control.applies_to(cell.build.target.platform, cell.build.toolchain):
            controls[control.name] = control
    for control in controls.values():
        ran = {canonicalize_name(record.beside or "") for record in records if record.name == control.name}
        if not control.beside and not ran:
            yield Gap(f"the control {control.name} has no result", _HINT)
        for peer in sorted(present.intersection(map(canonicalize_name, control.beside)) - ran):
            yield Gap(f"the control {control.name} has no result beside {peer}", _HINT)
    builtin = {control.name for control in builtin_controls(cell.target)}
    for record in records:
        if record.name not in builtin and (fault := _fault(record, controls.get(record.name))):
            beside = f" beside {record.beside}" if record.beside else ""
            yield Gap(f"the control {record.name} {fault}{beside}", _HINT)


def _fault(record: ControlRecord, control: Control | None) -> str | None:
    if record.verdict is not Verdict.FAIL:
        return "passed" if record.verdict is Verdict.PASS else "could not run"
    stated = control or Control(record.name, "", record.expected)
    shown = any(map(stated.is_shown_by, record.findings))
    return None if shown and record.as_stated else f"did not fail by {stated.rule} as stated"
