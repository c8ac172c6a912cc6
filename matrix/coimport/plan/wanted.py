"""The peers that the config and the profiles want in each cell, before any version is chosen."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from coimport.config.peers import exact_version, is_wheel_path, peer_name
from coimport.install.tags import wheel_fits
from coimport.model.config import Config, Project
from coimport.model.plans import Cell, Peer, ReleaseFile
from coimport.model.targets import Platform, Target
from coimport.peers.profiles import Profiles, load_profiles
from coimport.plan.cells import matches, plan_cells
from coimport.plan.wheel_cells import wheel_cells

# Those for which uv can choose wheels from another machine.
_RESOLVABLE_ARCHS = ("x86_64", "aarch64", "arm64", "x86")
_LEFT_OUT = "left out of the cells for a release that the other packages do not allow"


def wanted_cells(project: Project, files: Sequence[ReleaseFile] = ()) -> tuple[Cell, ...]:
    """List the cells with their peers. Those have requirements and no pins yet, and only the absences known offline."""
    config, profiles = project.config, profiles_of(project)
    entries, older_pins = _split_pins(config.peers)
    bare_cells = wheel_cells(files) if files else plan_cells(project)
    cells = []
    for bare in bare_cells:
        peers = peers_on(bare.target, entries, profiles)
        cell = replace(bare, peers=tuple(with_declaration(peer, bare, config) for peer in peers))
        cells.append(cell)
        for entry, version in older_pins.items():
            repeat = variant(cell, entry, version, profiles)
            if repeat.peers != cell.peers:
                cells.append(repeat)
    return tuple(cells)


def profiles_of(project: Project) -> Profiles:
    return load_profiles([project.root / path for path in project.config.profiles])


def variant(cell: Cell, entry: str, version: Version, profiles: Profiles) -> Cell:
    """Repeat the cell beside one version of the peer that `entry` names."""
    name = peer_name(entry)
    extras = ",".join(sorted(Requirement(entry).extras))
    (varied,) = peers_on(cell.target, [f"{name}[{extras}]=={version}"], profiles)
    peers = tuple(varied if peer.name == name and not varied.absent else peer for peer in cell.peers)
    return replace(
        cell, id=f"{cell.id}-{name}-{version}", peers=peers, variant_of=cell.id, varied_pin=f"{name}=={version}"
    )


def without(cell: Cell, names: Sequence[str]) -> Cell:
    """Take these peers and wheels out of the cell."""
    peers = []
    for peer in cell.peers:
        is_left_out = peer.name in names and not peer.absent
        peers.append(Peer(peer.name, absent=_LEFT_OUT, declared=True) if is_left_out else peer)
    wheels = [wheel for wheel in cell.wheels if canonicalize_name(wheel.partition("-")[0]) not in names]
    return replace(cell, peers=tuple(peers), wheels=tuple(wheels), leaves_out=tuple(names))


def smaller_variant(cell: Cell, subjects: Iterable[str], name: str, version: Version) -> Cell:
    """Name a cell that leaves something out after the `subjects` that it keeps, and the release that it is for."""
    base = cell.variant_of or cell.id
    kept = [subject for subject in subjects if subject and subject not in cell.leaves_out]
    words = [base, "only", *sorted(kept), canonicalize_name(name), str(version)]
    return replace(cell, id="-".join(words), variant_of=base, varied_pin=f"{name}=={version}")


def ranges_on(target: Target, entries: Sequence[str]) -> list[str]:
    """List the entries of `peers` that leave the version open there."""
    applying: dict[str, str] = {}
    for entry in entries:
        if _entry_applies(entry, target):
            applying.setdefault(peer_name(entry), entry)
    return [entry for entry in applying.values() if _is_range(entry)]


def with_declaration(peer: Peer, cell: Cell, config: Config) -> Peer:
    """Mark an absence that the config's `absent` table expects.

    A glob for free-threaded cells also takes out a peer that would install there, since no marker can do that.
    """
    globs: list[str] = []
    for name, its_globs in config.absent.items():
        if canonicalize_name(name) == peer.name:
            globs += its_globs
    if peer.absent:
        return replace(peer, declared=peer.declared or matches(cell, globs))
    if cell.python.endswith("t") and matches(cell, [glob for glob in globs if "t-" in glob]):
        return Peer(peer.name, absent="the config's `absent` leaves it out of free-threaded cells", declared=True)
    return peer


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


def _entry_applies(entry: str, target: Target) -> bool:
    if is_wheel_path(entry):
        return wheel_fits(entry, target)
    return applies_on(Requirement(entry), target)


def _is_range(entry: str) -> bool:
    return not (is_wheel_path(entry) or Requirement(entry).url or exact_version(entry))


def _split_pins(entries: Sequence[str]) -> tuple[list[str], dict[str, Version]]:
    """Set apart the older of a peer's several pins. The newest is in every cell, and each other makes more cells."""
    pins: dict[str, Version] = {}
    newest: dict[str, Version] = {}
    for entry in entries:
        version = exact_version(entry)
        if version and ";" not in entry:
            pins[entry] = version
            newest[peer_name(entry)] = max(version, newest.get(peer_name(entry), version))
    older = {entry: version for entry, version in pins.items() if version < newest[peer_name(entry)]}
    return [entry for entry in entries if entry not in older], older


def peers_on(target: Target, entries: Sequence[str], profiles: Profiles) -> list[Peer]:
    """Make one peer for each name: of several wheels, or requirements with markers, the first that applies."""
    chosen: dict[str, Peer] = {}
    for entry in entries:
        name = peer_name(entry)
        peer = replace(_peer_on(target, entry, profiles), name=name)
        if name not in chosen or (chosen[name].absent and not peer.absent):
            chosen[name] = peer
    return list(chosen.values())


def _peer_on(target: Target, entry: str, profiles: Profiles) -> Peer:
    name = peer_name(entry)
    if not target.is_supported or target.arch not in _RESOLVABLE_ARCHS:
        return Peer(name, absent="coimport cannot install packages for this kind of wheel", declared=True)
    if is_wheel_path(entry):
        if not wheel_fits(entry, target):
            return Peer(name, absent=f"{PureWindowsPath(entry).name} does not fit {target}")
        return Peer(name, (PureWindowsPath(entry).as_posix(),), profiles.modules_of(name))
    requirement = Requirement(entry)
    if not applies_on(requirement, target):
        return Peer(name, absent=f"its marker `{requirement.marker}` leaves out {target}", declared=True)
    requirement.marker = None
    return profiles.peer(str(requirement), target.platform, target.arch, target.abi_flags)
