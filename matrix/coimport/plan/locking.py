"""Makes a plan: first its cells and peers, and then the peers' versions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from coimport.errors import IncompleteError, MissingToolError, UsageError
from coimport.install.interpreters import find_interpreter
from coimport.model.config import Project
from coimport.model.plans import Cell, Overrides, Peer, Plan, ReleaseFile
from coimport.model.results import SCHEMA
from coimport.model.targets import Target, host_target
from coimport.plan.held_back import Needs, held_back_cells
from coimport.plan.peer_ranges import from_outside, subject_needs
from coimport.plan.peer_versions import VersionChooser
from coimport.plan.recent import lock_file, recall
from coimport.plan.resolution import has_a_wheel_somewhere
from coimport.plan.runners import has_runner
from coimport.plan.staleness import config_digest
from coimport.plan.wanted import profiles_of, wanted_cells, with_declaration, without
from coimport.support.files import digest_of, write_json
from coimport.support.parallel import parallel_map
from coimport.support.progress import announce

_NO_OVERRIDES = Overrides()
_RESOLUTIONS_AT_ONCE = 6  # they mostly wait for the index


def draft_plan(project: Project, files: Sequence[ReleaseFile] = (), overrides: Overrides = _NO_OVERRIDES) -> Plan:
    """List the cells and their peers with no versions chosen. Needs no network. `files` were built elsewhere."""
    plan = Plan(SCHEMA, config_digest(project.config), wanted_cells(project, files), tuple(files), overrides)
    if not any(cell.discovered for cell in plan.cells):
        _require_each_peer_somewhere(plan, project)
    return plan


def lock_plan(
    project: Project, files: Sequence[ReleaseFile] = (), overrides: Overrides = _NO_OVERRIDES, *, fresh: bool = False
) -> Plan:
    """Choose the peers' versions. Unless `fresh`, a recent lock with the same config and index serves again."""
    draft = draft_plan(project, files, overrides)
    needs = {cell.id: subject_needs(project, files, cell) for cell in draft.cells}
    file = lock_file(draft, needs)
    if file and not fresh and (plan := recall(file, project)):
        return plan
    announce("choosing the peers' versions")
    plan = replace(draft, cells=_lock_cells(draft, project, needs))
    _require_each_peer_somewhere(plan, project)
    if file and not any(cell.unlocked for cell in plan.cells):
        write_json(file, plan)
    return plan


def _lock_cells(draft: Plan, project: Project, needs: Mapping[str, Needs]) -> tuple[Cell, ...]:
    """Resolve once for the cells that have the same target and requirements, since they get the same versions."""

    def key_of(cell: Cell) -> tuple[Target, str, str]:
        return cell.target, cell.varied_pin, digest_of(needs[cell.id])

    def lock(model: Cell) -> list[Cell]:
        chooser = VersionChooser(project, from_outside(needs[model.id]), pre=draft.overrides.pre)
        return _lock_cell(model, chooser, needs[model.id])

    models: dict[tuple[Target, str, str], Cell] = {}
    for cell in draft.cells:
        models.setdefault(key_of(cell), cell)
    locked_models = dict(zip(models, parallel_map(lock, models.values(), _RESOLUTIONS_AT_ONCE), strict=True))
    locked = []
    for cell in draft.cells:
        locked += [_like(cell, model, project) for model in locked_models[key_of(cell)]]
    return tuple(locked)


def _lock_cell(cell: Cell, chooser: VersionChooser, needs: Needs) -> list[Cell]:
    try:
        locked = chooser.lock_with_variants(cell)
        return [*locked, *held_back_cells(cell, locked, chooser, needs)]
    except IncompleteError:
        if not _lacks_its_python(cell):
            raise
    reason = f"its peers' wheels cannot be chosen without Python {cell.python}, which could not be had"
    if has_runner(cell.target):
        return [replace(cell, unlocked=reason)]
    return [replace(cell, peers=tuple(Peer(peer.name, absent=reason) for peer in cell.peers))]  # it is only scanned


def _lacks_its_python(cell: Cell) -> bool:
    """uv chooses wheels for any Python without having it, except for a free-threaded one."""
    if not cell.target.abi_flags:
        return False
    try:
        find_interpreter(host_target().platform, cell.python)
    except MissingToolError:
        return True
    return False


def _like(cell: Cell, model: Cell, project: Project) -> Cell:
    """Give a cell the versions of another of its target. They differ in their ids and their declared absences."""
    if model.varied_pin != cell.varied_pin:
        name = cell.id + model.id.removeprefix(model.variant_of)
        cell = replace(without(cell, model.leaves_out), id=name, variant_of=cell.id, varied_pin=model.varied_pin)
    peers = []
    for wanted, locked in zip(cell.peers, model.peers, strict=True):
        peers.append(wanted if wanted.absent else with_declaration(locked, cell, project.config))
    return replace(cell, peers=tuple(peers), unlocked=model.unlocked)


def _require_each_peer_somewhere(plan: Plan, project: Project) -> None:
    """Refuse a misspelt peer, which must not pass for one that has no wheel for these cells."""
    if "peers" not in project.given:  # a macOS-only project never asked for the default TensorRT
        return
    present: set[str] = set()
    absences: dict[str, str] = {}
    for cell in plan.cells:
        for peer in cell.peers:
            if peer.absent:
                absences.setdefault(peer.name, peer.absent)
            else:
                present.add(peer.name)
    nobody_chose_the_cells = any(cell.discovered for cell in plan.cells)
    problems = []
    for name, reason in absences.items():
        if name in present:
            continue
        if not (nobody_chose_the_cells and has_a_wheel_somewhere(name, project.config.peers, profiles_of(project))):
            problems.append(f"the peer {name} applies to no cell: {reason}")
    if problems:
        raise UsageError("\n".join(problems), "Check its name and version in `peers` or --peer, or remove it.")
