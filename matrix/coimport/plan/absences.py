"""What it means that a peer has no wheel for a cell."""

from coimport.model.findings import Culprit, Finding, Gap, Severity
from coimport.model.plans import Cell, Peer
from coimport.plan.runners import has_runner


def judge_absences(cell: Cell) -> tuple[list[Finding], list[Gap]]:
    """Warn of each peer that is unexpectedly absent. A cell that somebody chose must have at least one."""
    if cell.discovered and not has_runner(cell.target):  # there, a peer with no wheel is the norm
        return [], []
    if cell.leaves_out:  # the cell that it repeats tells of them
        return [], []
    undeclared = [peer for peer in cell.peers if peer.absent and not peer.declared]
    findings = [_warning(peer, cell) for peer in undeclared]
    names = [peer.name for peer in undeclared]
    if cell.varied_pin.partition("==")[0] in names:  # the cell that it repeats has the peer, or says that it has none
        return findings, []
    if undeclared and all(peer.absent for peer in cell.peers) and not cell.discovered:
        message = f"no peer is left to test beside: there is no wheel of {', '.join(names)}"
        return findings, [Gap(message, "Add a peer, drop the cell, or declare the absence in `absent`.", cell=cell.id)]
    return findings, []


def _warning(peer: Peer, cell: Cell) -> Finding:
    reason = peer.absent or ""
    return Finding(
        "peer-absent",
        Severity.WARNING,
        f"{cell.id} runs without {peer.name}, which has no wheel for it.",
        (Culprit(peer.name, peer.name),),
        mechanism=f"{reason[:1].upper()}{reason[1:]}.",
        maintainers=f'if that is expected, add `"{peer.name}" = ["{cell.id}"]` to [tool.coimport.absent]',
        reproduce="coimport plan --lock coimport-plan.json" + (" --wheels DIR" if cell.wheels else ""),
    )
