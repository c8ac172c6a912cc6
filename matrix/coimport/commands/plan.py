"""Config to plan."""

from collections.abc import Sequence
from dataclasses import replace

from coimport.config.subjects import read_subject
from coimport.install.resolve import name_of
from coimport.model.config import Project
from coimport.model.plans import Cell, Peer, Plan
from coimport.model.results import SCHEMA
from coimport.model.targets import Target
from coimport.plan.absences import require_each_peer_somewhere
from coimport.plan.locking import lock_peers
from coimport.plan.recent import lock_file, recall
from coimport.plan.staleness import config_digest
from coimport.plan.wanted import wanted_cells, with_declaration
from coimport.support.files import write_json
from coimport.support.parallel import parallel_map
from coimport.support.progress import announce

_RESOLUTIONS_AT_ONCE = 6  # they mostly wait for the index


def draft_plan(project: Project) -> Plan:
    """The cells and their peers with no versions chosen. Needs no network."""
    return _checked(project, wanted_cells(project))


def lock_plan(project: Project, *, fresh: bool = False) -> Plan:
    """Unless `fresh`, a lock from the last half hour with the same config and index settings serves again."""
    draft, dependencies = draft_plan(project), _dependencies(project)
    file = lock_file(draft, dependencies)
    if file and not fresh and (plan := recall(file, project)):
        return plan
    plan = _lock(project, draft.cells, dependencies)
    if file:
        write_json(file, plan)
    return plan


def _lock(project: Project, cells: Sequence[Cell], dependencies: Sequence[str]) -> Plan:
    wanted = {cell.target: cell.peers for cell in cells}
    announce("choosing the peers' versions")

    def lock(target: Target) -> tuple[Peer, ...]:
        # Cells of one target differ in what they declare, so that is settled for each cell below.
        return lock_peers(wanted[target], target, project.root, dependencies)

    locked = dict(zip(wanted, parallel_map(lock, wanted, _RESOLUTIONS_AT_ONCE), strict=True))
    return _checked(project, [replace(cell, peers=_declared(cell, locked[cell.target], project)) for cell in cells])


def _declared(cell: Cell, locked: Sequence[Peer], project: Project) -> tuple[Peer, ...]:
    return tuple(
        wanted if wanted.absent else with_declaration(peer, cell, project.config)
        for wanted, peer in zip(cell.peers, locked, strict=True)
    )


def _checked(project: Project, cells: Sequence[Cell]) -> Plan:
    if "peers" in project.given:  # a macOS-only project never asked for the default TensorRT
        require_each_peer_somewhere(cells)
    return Plan(SCHEMA, config_digest(project.config), tuple(cells))


def _dependencies(project: Project) -> list[str]:
    subjects = [read_subject(project.root / path) for path in project.config.subjects]
    own = {subject.name for subject in subjects}
    return [line for subject in subjects for line in subject.dependencies if name_of(line) not in own]
