"""Compares a locked plan with what the config asks for now. Resolves nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from coimport.config.peers import is_wheel_path
from coimport.model.config import Config, Policy, Project
from coimport.model.plans import Cell, Peer, Plan
from coimport.plan.pins import meets
from coimport.plan.wanted import applies_on, wanted_cells, with_declaration
from coimport.support.files import digest_of, file_sha256


def config_digest(config: Config) -> str:
    """Leaves out what changes neither the cells nor what runs in them."""
    return digest_of(replace(config, builder="", policy=Policy(), waivers=()))


def stale_reasons(plan: Plan, project: Project) -> list[str]:
    files = {peer.install[0]: peer.sha256 for cell in plan.cells for peer in cell.peers if _is_file(peer)}
    return differences(plan, wanted_cells(project), project.config) + [
        f"the peer {path} is not the file that was locked"
        for path, sha256 in files.items()
        if not (project.root / path).is_file() or file_sha256(project.root / path) != sha256
    ]


def differences(plan: Plan, wanted: Sequence[Cell], config: Config) -> list[str]:
    locked = {cell.id: cell for cell in plan.cells}
    reasons = ["it lists a cell twice"] if len(locked) < len(plan.cells) else []
    if lacking := [cell.id for cell in wanted if cell.id not in locked]:
        reasons.append(f"it lacks {', '.join(lacking)}, which the config asks for")
    if extra := sorted(set(locked) - {cell.id for cell in wanted}):
        reasons.append(f"it has {', '.join(extra)}, which the config does not ask for")
    for cell in wanted:
        reasons += _cell_differences(locked[cell.id], cell, config) if cell.id in locked else ()
    if not reasons and plan.config_digest != config_digest(config):
        reasons.append("the config has changed since it was locked")
    return list(dict.fromkeys(reasons))


def _cell_differences(locked: Cell, wanted: Cell, config: Config) -> Iterator[str]:
    if (locked.build, locked.python) != (wanted.build, wanted.python):
        yield f"its {locked.id} has another platform, toolchain or Python than the id says"
    peers = {peer.name: peer for peer in locked.peers}
    for name in sorted(set(peers) - {peer.name for peer in wanted.peers}):
        yield f"it has the peer {name}, which the config does not list"
    for want in wanted.peers:
        peer = peers.get(want.name)
        if peer is None:
            yield f"it lacks the peer {want.name}"
        elif peer.absent:
            expected = want if want.absent else with_declaration(replace(peer, declared=False), wanted, config)
            if peer.declared != expected.declared:
                yield f"it and the config disagree on whether {want.name} is expected to be absent"
        elif want.absent:
            yield f"it installs {want.name} where that does not apply"
        else:
            for entry in want.install:
                needed = is_wheel_path(entry) or applies_on(Requirement(entry), wanted.target)
                if needed and not any(meets(pin, entry) for pin in peer.install):
                    yield f"it has no exact version that meets {entry}"


def _is_file(peer: Peer) -> bool:
    return bool(peer.install) and is_wheel_path(peer.install[0])
