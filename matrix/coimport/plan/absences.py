"""What it means that a peer has no wheel for a cell."""

from collections.abc import Sequence

from coimport.errors import UsageError
from coimport.model.findings import Culprit, Finding, Gap, Severity
from coimport.model.plans import Cell


def judge_absences(cell: Cell) -> tuple[list[Finding], list[Gap]]:
    undeclared = [peer for peer in cell.peers if peer.absent and not peer.declared]
    findings = [
        Finding(
            "peer-absent",
            Severity.WARNING,
            f"{peer.name} is not applicable to {cell.id}: {peer.absent}.",
            (Culprit(peer.name, peer.name),),
            maintainers=f'if that is expected, add `"{peer.name}" = ["{cell.id}"]` to [tool.coimport.absent]',
            reproduce="coimport plan --lock coimport-plan.json",
        )
        for peer in undeclared
    ]
    if undeclared and all(peer.absent for peer in cell.peers):
        message = f"no peer is left to test beside: there is no wheel of {', '.join(p.name for p in undeclared)}"
        return findings, [Gap(message, "Add a peer, drop the cell, or declare the absence in `absent`.", cell=cell.id)]
    return findings, []


def require_each_peer_somewhere(cells: Sequence[Cell]) -> None:
    present = {peer.name for cell in cells for peer in cell.peers if not peer.absent}
    nowhere = {peer.name: peer for cell in reversed(cells) for peer in cell.peers if peer.name not in present}
    if nowhere:
        raise UsageError(
            "\n".join(f"the peer {name} applies to no cell: {peer.absent}" for name, peer in nowhere.items()),
            "Check its name and version in `peers`, or remove it.",
        )
