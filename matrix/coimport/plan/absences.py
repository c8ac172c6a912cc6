"""What it means that a peer has no wheel for a cell."""

from coimport.model.findings import Culprit, Finding, Gap, Severity
from coimport.model.plans import Cell
from coimport.plan.runners import has_runner


def judge_absences(cell: Cell) -> tuple[list[Finding], list[Gap]]:
    """Where nobody chose the cell, a wheel with no peer runs alone. On a platform with no runner, that is the norm."""
    if cell.discovered and not has_runner(cell.target):
        return [], []
    undeclared = [peer for peer in cell.peers if peer.absent and not peer.declared]
    findings = [
        Finding(
            "peer-absent",
            Severity.WARNING,
            f"{cell.id} runs without {peer.name}, which has no wheel for it.",
            (Culprit(peer.name, peer.name),),
            mechanism=f"{peer.absent[:1].upper()}{peer.absent[1:]}." if peer.absent else "",
            maintainers=f'if that is expected, add `"{peer.name}" = ["{cell.id}"]` to [tool.coimport.absent]',
            reproduce="coimport plan --lock coimport-plan.json" + (" --wheels DIR" if cell.wheels else ""),
        )
        for peer in undeclared
    ]
    if (varied := cell.varied_pin.partition("==")[0]) and any(peer.name == varied for peer in undeclared):
        return findings, []  # the cell that it repeats has the peer, or says that it has none
    if undeclared and all(peer.absent for peer in cell.peers) and not cell.discovered:
        message = f"no peer is left to test beside: there is no wheel of {', '.join(p.name for p in undeclared)}"
        return findings, [Gap(message, "Add a peer, drop the cell, or declare the absence in `absent`.", cell=cell.id)]
    return findings, []
