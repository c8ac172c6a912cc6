"""Compares a locked plan with what the config asks for now. Resolves nothing."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from coimport.config.peers import is_wheel_path, peer_name
from coimport.model.config import Config, PeerVersions, Policy, Project
from coimport.model.plans import Cell, Peer, Plan, ReleaseFile
from coimport.plan.pins import meets
from coimport.plan.wanted import applies_on, profiles_of, ranges_on, variant, wanted_cells, with_declaration
from coimport.support.files import digest_of, file_sha256
from coimport.support.words import some


def config_digest(config: Config) -> str:
    """Leaves out what changes neither the cells nor what runs in them."""
    return digest_of(replace(config, builder="", policy=Policy(), waivers=()))


def stale_reasons(plan: Plan, project: Project) -> list[str]:
    files = {peer.install[0]: peer.sha256 for cell in plan.cells for peer in cell.peers if _is_file(peer)}
    try:
        wanted = wanted_cells(project, plan.files)
    except ValueError:
        return ["it lists a wheel under a name that no wheel can have"]
    return differences(plan, [*wanted, *_allowed_variants(plan, wanted, project)], project.config) + [
        f"the peer {path} is not the file that was locked"
        for path, sha256 in files.items()
        if not (project.root / path).is_file() or file_sha256(project.root / path) != sha256
    ]


def changed_files(plan: Plan, found: Sequence[ReleaseFile]) -> list[str]:
    """The wheels and sdists in a folder that are not those in the plan. A runner need not have them all."""
    locked = {file.name: file.sha256 for file in plan.files}
    return [file.name for file in found if (file.is_wheel or file.is_sdist) and locked.get(file.name) != file.sha256]


def differences(plan: Plan, wanted: Sequence[Cell], config: Config) -> list[str]:
    locked = {cell.id: cell for cell in plan.cells}
    reasons = ["it lists a cell twice"] if len(locked) < len(plan.cells) else []
    if lacking := [cell.id for cell in wanted if cell.id not in locked]:
        reasons.append(f"it lacks {some(lacking)}, which the config asks for")
    if extra := sorted(set(locked) - {cell.id for cell in wanted}):
        reasons.append(f"it has {some(extra)}, which the config does not ask for")
    for cell in wanted:
        reasons += _cell_differences(locked[cell.id], cell, config) if cell.id in locked else ()
    if not reasons and plan.config_digest != config_digest(config):
        reasons.append("the config has changed since it was locked")
    return list(dict.fromkeys(reasons))


def _allowed_variants(plan: Plan, wanted: Sequence[Cell], project: Project) -> Iterator[Cell]:
    """Only the index knows which releases a range holds, so any that lies in the range is accepted."""
    if project.config.peer_versions not in (PeerVersions.ENDS, PeerVersions.MINORS):
        return
    bases, profiles = {cell.id: cell for cell in wanted}, profiles_of(project)
    for cell in plan.cells:
        name, _, version = cell.varied_pin.partition("==")
        for entry in ranges_on(base.target, project.config.peers) if (base := bases.get(cell.variant_of)) else ():
            with contextlib.suppress(InvalidVersion):
                if base and peer_name(entry) == name and Requirement(entry).specifier.contains(version, True):
                    yield variant(base, entry, Version(version), profiles)


def _cell_differences(locked: Cell, wanted: Cell, config: Config) -> Iterator[str]:
    if (locked.build, locked.python) != (wanted.build, wanted.python):
        yield f"its {locked.id} has another platform, toolchain or Python than the id says"
    elif replace(locked, peers=()) != replace(wanted, peers=()):
        yield f"its {locked.id} is not the cell that the config and the wheels make"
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
                    yield f"it pins no version that satisfies {entry}"


def _is_file(peer: Peer) -> bool:
    return bool(peer.install) and is_wheel_path(peer.install[0])
