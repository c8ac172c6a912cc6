"""A plan as text for a person."""

from coimport.model.plans import Cell, Peer, Plan
from coimport.plan.absences import judge_absences
from coimport.plan.runners import has_runner
from coimport.support.words import some


def plan_table(plan: Plan) -> str:
    rows = [("cell", "wheels" if plan.files else "goes to", "peers")]
    rows += [(cell.id, _wheels(cell), _peers(cell)) for cell in plan.cells]
    cell_width = max(len(row[0]) for row in rows)
    wheels_width = max(len(row[1]) for row in rows)
    lines = [f"{cell:{cell_width}}  {wheels:{wheels_width}}  {peers}" for cell, wheels, peers in rows]
    if notes := [*_expected_absences(plan), *_other_files(plan), *_warnings(plan)]:
        lines += ["", *dict.fromkeys(notes)]
    return "\n".join(map(_printable, lines))


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line)


def _expected_absences(plan: Plan) -> list[str]:
    notes = []
    for cell in plan.cells:
        if not _is_scanned(cell):
            notes += [f"{peer.name}: {peer.absent}" for peer in cell.peers if peer.declared]
    return notes


def _other_files(plan: Plan) -> list[str]:
    notes = []
    for file in plan.files:
        if file.fault:
            notes.append(f"warning: {file.name} blocks the release: {file.fault}")
        elif file.is_sdist:
            notes.append(f"{file.name} goes to artifacts/")
        elif not file.is_wheel:
            notes.append(f"{file.name} is left out: it is not a wheel or an sdist")
    return notes


def _warnings(plan: Plan) -> list[str]:
    without: dict[str, list[str]] = {}
    incomplete = []
    for cell in plan.cells:
        findings, gaps = judge_absences(cell)
        for finding in findings:
            without.setdefault(finding.culprits[0].distribution, []).append(cell.id)
        for gap in gaps:
            incomplete.append(f"warning: {cell.id} will be incomplete: {gap.message}")
        if cell.unlocked:
            incomplete.append(f"warning: {cell.id} will be incomplete: {cell.unlocked}")
    lacking = []
    for peer, ids in without.items():
        lacking.append(f"warning: {peer} has no wheel for {some(ids)}, so it is left out there.")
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
