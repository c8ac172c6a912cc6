"""The peers that the config and the profiles want in each cell, before any version is chosen."""

from dataclasses import replace
from pathlib import PureWindowsPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from coimport.config.peers import is_wheel_path, peer_name
from coimport.install.tags import wheel_fits
from coimport.model.config import Config, Project
from coimport.model.plans import Cell, Peer
from coimport.model.targets import Platform, Target
from coimport.peers.profiles import Profiles, load_profiles
from coimport.plan.cells import matches, plan_cells


def wanted_cells(project: Project) -> tuple[Cell, ...]:
    """Needs no network. A peer's `install` holds requirements here, and its `absent` only what is known beforehand."""
    profiles = load_profiles([project.root / path for path in project.config.profiles])
    cells = plan_cells(project)
    peers = {target: _peers_on(target, project.config, profiles) for target in {cell.target for cell in cells}}
    return tuple(
        replace(cell, peers=tuple(with_declaration(peer, cell, project.config) for peer in peers[cell.target]))
        for cell in cells
    )


def with_declaration(peer: Peer, cell: Cell, config: Config) -> Peer:
    """Marks an absence that the config's `absent` table expects."""
    globs = (glob for name, globs in config.absent.items() if canonicalize_name(name) == peer.name for glob in globs)
    return replace(peer, declared=True) if peer.absent and matches(cell, globs) else peer


def applies_on(requirement: Requirement, target: Target) -> bool:
    system, sys_platform, os_name = {
        Platform.LINUX: ("Linux", "linux", "posix"),
        Platform.WINDOWS: ("Windows", "win32", "nt"),
        Platform.MACOS: ("Darwin", "darwin", "posix"),
    }[target.platform]
    machine = target.arch.replace("x86_64", "amd64").upper() if target.platform is Platform.WINDOWS else target.arch
    environment = {
        "os_name": os_name,
        "sys_platform": sys_platform,
        "platform_system": system,
        "platform_machine": machine,
        "platform_release": "0",
        "platform_version": "0",
        "platform_python_implementation": "CPython",
        "implementation_name": "cpython",
        "implementation_version": f"{target.python}.0",
        "python_version": target.python,
        "python_full_version": f"{target.python}.0",
    }
    return requirement.marker is None or requirement.marker.evaluate(environment)


def _peers_on(target: Target, config: Config, profiles: Profiles) -> list[Peer]:
    """One peer for each name: of several wheels, or requirements with markers, the first that applies."""
    chosen: dict[str, Peer] = {}
    for entry in config.peers:
        name = peer_name(entry)
        peer = replace(_peer_on(target, entry, profiles), name=name)
        if name not in chosen or (chosen[name].absent and not peer.absent):
            chosen[name] = peer
    return list(chosen.values())


def _peer_on(target: Target, entry: str, profiles: Profiles) -> Peer:
    name = peer_name(entry)
    if is_wheel_path(entry):
        if not wheel_fits(entry, target):
            return Peer(name, absent=f"{PureWindowsPath(entry).name} does not fit {target}")
        return Peer(name, (PureWindowsPath(entry).as_posix(),), profiles.modules_of(name))
    requirement = Requirement(entry)
    if not applies_on(requirement, target):
        return Peer(name, absent=f"its marker `{requirement.marker}` leaves out {target}", declared=True)
    requirement.marker = None
    return profiles.peer(str(requirement), target.platform, target.arch)
