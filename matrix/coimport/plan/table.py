"""A plan as text for a person."""

from coimport.model.plans import Cell, Peer, Plan
from coimport.plan.absences import judge_absences
from coimport.plan.runners import has_runner
from coimport.support.words import some


def plan_table(plan: Plan) -> str:
    rows = [("cell", "wheels" if plan.files else "goes to", "peers")]
    rows += [(cell.id, _wheels(cell), _peers(cell)) for cell in plan.cells]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    lines = [f"{cell:{widths[0]}}  {folder:{widths[1]}}  {peers}" for cell, folder, peers in rows]
    notes = [f"{p.name}: {p.absent}" for cell in plan.cells for p in cell.peers if p.declared and not _is_scanned(cell)]
    for file in plan.files:
        if file.fault:
            notes.append(f"warning: {file.name} blocks the release: {file.fault}")
        elif not file.is_wheel:
            fate = "goes to artifacts/" if file.is_sdist else "is left out: it is not a wheel or an sdist"
            notes.append(f"{file.name} {fate}")
    notes += _absences(plan)
    lines += ["", *dict.fromkeys(notes)] if notes else []
    return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)


def _absences(plan: Plan) -> list[str]:
    without: dict[str, list[str]] = {}
    incomplete = []
    for cell in plan.cells:
        findings, gaps = judge_absences(cell)
        for finding in findings:
            without.setdefault(finding.culprits[0].distribution, []).append(cell.id)
        incomplete += [f"warning: {cell.id} will be incomplete: {gap.message}" for gap in gaps]
    lacking = [
        f"warning: {peer} has no wheel for {some(ids)}, so it is left out there." for peer, ids in without.items()
    ]
    return lacking + incomplete


def _wheels(cell: Cell) -> str:
    return ", ".join(cell.wheels) or ("wheels/" if cell.build.is_release else "test-wheels/")


def _is_scanned(cell: Cell) -> bool:
    return cell.discovered and not has_runner(cell.target)


def _peers(cell: Cell) -> str:
    return "scanned only: no runner can run it" if _is_scanned(cell) else ", ".join(map(_describe, cell.peers))


def _describe(peer: Peer) -> str:
    if peer.absent:
        return f"{peer.name} (not applicable)"
    first = peer.install[0]
    if peer.distributions and "==" in first:
        return f"{peer.name} {first.partition('==')[2]}"
    return first if len(peer.install) == 1 or peer.distributions else peer.name
