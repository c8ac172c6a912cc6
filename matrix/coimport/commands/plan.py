"""Config to plan."""

from collections.abc import Sequence
from dataclasses import replace

from coimport.config.subjects import read_subject
from coimport.errors import UsageError
from coimport.install.resolve import name_of
from coimport.model.config import Project
from coimport.model.plans import Cell, Plan, ReleaseFile
from coimport.model.results import SCHEMA
from coimport.model.targets import Target
from coimport.plan.locking import has_a_wheel_somewhere
from coimport.plan.peer_versions import VersionChooser
from coimport.plan.recent import lock_file, recall
from coimport.plan.staleness import config_digest
from coimport.plan.wanted import profiles_of, wanted_cells, with_declaration
from coimport.support.files import write_json
from coimport.support.parallel import parallel_map
from coimport.support.progress import announce

_RESOLUTIONS_AT_ONCE = 6  # they mostly wait for the index


def draft_plan(project: Project, files: Sequence[ReleaseFile] = ()) -> Plan:
    """The cells and their peers with no versions chosen. Needs no network. `files` were built elsewhere."""
    plan = Plan(SCHEMA, config_digest(project.config), wanted_cells(project, files), tuple(files))
    if not any(cell.discovered for cell in plan.cells):
        _require_each_peer_somewhere(plan, project)
    return plan


def lock_plan(project: Project, files: Sequence[ReleaseFile] = (), *, fresh: bool = False) -> Plan:
    """Unless `fresh`, a lock from the last half hour with the same config and index settings serves again."""
    draft, dependencies = draft_plan(project, files), _dependencies(project, files)
    file = lock_file(draft, dependencies)
    if file and not fresh and (plan := recall(file, project)):
        return plan
    plan = replace(draft, cells=_lock(project, draft.cells, VersionChooser(project, dependencies)))
    _require_each_peer_somewhere(plan, project)
    if file:
        write_json(file, plan)
    return plan


def _lock(project: Project, cells: Sequence[Cell], chooser: VersionChooser) -> tuple[Cell, ...]:
    alike: dict[tuple[Target, str], list[Cell]] = {}
    for cell in cells:
        alike.setdefault((cell.target, cell.varied_pin), []).append(cell)
    announce("choosing the peers' versions")

    def lock(group: list[Cell]) -> list[Cell]:
        first = replace(group[0], peers=chooser.lock(group[0]))
        return [first, *chooser.variants(group[0], first)]

    locked = dict(zip(alike, parallel_map(lock, alike.values(), _RESOLUTIONS_AT_ONCE), strict=True))
    return tuple(_like(cell, model, project) for cell in cells for model in locked[cell.target, cell.varied_pin])


def _like(cell: Cell, model: Cell, project: Project) -> Cell:
    """Cells of one target get the same versions, and differ in their ids and in the absences that they declare."""
    if model.varied_pin != cell.varied_pin:
        name = cell.id + model.id.removeprefix(model.variant_of)
        cell = replace(cell, id=name, variant_of=cell.id, varied_pin=model.varied_pin)
    pairs = zip(cell.peers, model.peers, strict=True)
    return replace(cell, peers=tuple(a if a.absent else with_declaration(b, cell, project.config) for a, b in pairs))


def _require_each_peer_somewhere(plan: Plan, project: Project) -> None:
    """A misspelt peer must not pass for one that has no wheel for these cells."""
    if "peers" not in project.given:  # a macOS-only project never asked for the default TensorRT
        return
    present = {peer.name for cell in plan.cells for peer in cell.peers if not peer.absent}
    nowhere = {peer.name: peer for cell in reversed(plan.cells) for peer in cell.peers if peer.name not in present}
    if any(cell.discovered for cell in plan.cells):
        entries, profiles = project.config.peers, profiles_of(project)
        nowhere = {name: p for name, p in nowhere.items() if not has_a_wheel_somewhere(name, entries, profiles)}
    if nowhere:
        raise UsageError(
            "\n".join(f"the peer {name} applies to no cell: {peer.absent}" for name, peer in nowhere.items()),
            "Check its name and version in `peers`, or remove it.",
        )


def _dependencies(project: Project, files: Sequence[ReleaseFile]) -> list[str]:
    if files:
        needs = [(file.distribution, file.dependencies) for file in files if file.is_wheel]
    else:
        subjects = [read_subject(project.root / path) for path in project.config.subjects]
        needs = [(subject.name, subject.dependencies) for subject in subjects]
    return list(dict.fromkeys(line for _, lines in needs for line in lines if name_of(line) not in dict(needs)))
