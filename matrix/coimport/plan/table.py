"""A plan as text for a person."""

from coimport.model.plans import Peer, Plan
from coimport.plan.absences import judge_absences


def plan_table(plan: Plan) -> str:
    rows = [("cell", "goes to", "peers")]
    rows += [
        (cell.id, "wheels/" if cell.build.is_release else "test-wheels/", ", ".join(map(_describe, cell.peers)))
        for cell in plan.cells
    ]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    lines = [f"{cell:{widths[0]}}  {folder:{widths[1]}}  {peers}" for cell, folder, peers in rows]
    notes = [f"{peer.name}: {peer.absent}" for cell in plan.cells for peer in cell.peers if peer.declared]
    for cell in plan.cells:
        findings, gaps = judge_absences(cell)
        notes += [f"warning: {finding.message}" for finding in findings]
        notes += [f"warning: {cell.id} will be incomplete: {gap.message}" for gap in gaps]
    lines += ["", *dict.fromkeys(notes)] if notes else []
    return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)


def _describe(peer: Peer) -> str:
    if peer.absent:
        return f"{peer.name} (not applicable)"
    first = peer.install[0]
    if peer.distributions and "==" in first:
        return f"{peer.name} {first.partition('==')[2]}"
    return first if len(peer.install) == 1 or peer.distributions else peer.name
