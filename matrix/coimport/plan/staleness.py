"""Compares a locked plan with what the config asks for now. Resolves nothing."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from coimport.config.peers import is_wheel_path, peer_name
from coimport.model.config import Config, Policy, Project
from coimport.model.plans import Cell, Peer, Plan, ReleaseFile
from coimport.plan.peer_ranges import ranges_of_extras, ranges_to_span, subject_dependencies, subject_needs
from coimport.plan.pins import meets
from coimport.plan.wanted import (
    applies_on,
    profiles_of,
    ranges_on,
    smaller_variant,
    variant,
    wanted_cells,
    with_declaration,
    without,
)
from coimport.support.files import digest_of, file_sha256
from coimport.support.words import some


def config_digest(config: Config) -> str:
    """Leaves out what changes neither the cells nor what runs in them."""
    return digest_of(replace(config, builder="", policy=Policy(), waivers=()))


def stale_reasons(plan: Plan, project: Project) -> list[str]:
    """Say in what ways the plan is not one that this config could give."""
    try:
        wanted = wanted_cells(project, plan.files)
    except ValueError:
        return ["it lists a wheel under a name that no wheel can have"]
    variants, untested_ranges = _variants(plan, wanted, project)
    variants += _smaller_variants(plan, wanted, project)
    reasons = differences(plan, [*wanted, *variants], project.config) or untested_ranges
    return reasons + _changed_peer_files(plan, project)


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
        if cell.id in locked:
            reasons += _cell_differences(locked[cell.id], cell, config)
    if not reasons and plan.config_digest != config_digest(config):
        reasons.append("the config has changed since it was locked")
    return list(dict.fromkeys(reasons))


def _variants(plan: Plan, wanted: Sequence[Cell], project: Project) -> tuple[list[Cell], list[str]]:
    """List the repeats beside older releases that the plan may or must have, and the ranges that it does not span.

    Only the index knows which releases a range holds, so any that lies in the range is accepted.
    """
    locked = {cell.id: cell for cell in plan.cells}
    profiles = profiles_of(project)
    variants, untested = [], []
    for base in wanted:
        if base.id not in locked or locked[base.id].unlocked:
            continue
        peers = {peer.name: peer for peer in locked[base.id].peers if peer.install}
        dependencies = subject_dependencies(project, plan.files, base)
        spanned = ranges_to_span(base, project.config, dependencies)
        of_extras = ranges_of_extras(base, project.config, dependencies)
        with_prereleases = ranges_on(base.target, project.config.peers) if plan.overrides.pre else []
        for entry in (*spanned, *of_extras, *with_prereleases):
            peer = peers.get(peer_name(entry))
            if peer is None:
                continue
            if not peer.oldest and entry in spanned:
                untested.append(f"it does not test the oldest release of {entry}")
            elif entry in of_extras and entry not in [tested.requirement for tested in peer.extra_ranges]:
                untested.append(f"it does not test the ends of {entry}, which an extra asks for")
            for version in _older_versions(plan, base, peer):
                if Requirement(entry).specifier.contains(version, prereleases=True):
                    variants.append(variant(base, entry, version, profiles))
    distinct = {cell.id: cell for cell in variants}  # ranges can overlap
    return list(distinct.values()), list(dict.fromkeys(untested))


def _smaller_variants(plan: Plan, wanted: Sequence[Cell], project: Project) -> list[Cell]:
    """List the plan's cells that leave something out, as they should be. Only the index knows which are needed."""
    bases = {cell.id: cell for cell in wanted}
    variants = []
    for cell in plan.cells:
        if not cell.leaves_out or cell.variant_of not in bases:
            continue
        smaller = without(bases[cell.variant_of], cell.leaves_out)
        subjects = subject_needs(project, plan.files, smaller)
        name, _, version = cell.varied_pin.partition("==")
        with contextlib.suppress(InvalidVersion):  # then it is a cell that the config does not ask for
            variants.append(smaller_variant(smaller, subjects, name, Version(version)))
    return variants


def _older_versions(plan: Plan, base: Cell, peer: Peer) -> list[Version]:
    """List the versions of a peer that the plan tests beside its newest, or says that it does."""
    texts = {peer.oldest} - {peer.install[0].partition("==")[2]}
    for tested in peer.extra_ranges:
        texts.update(tested.ends)
    for cell in plan.cells:
        name, _, text = cell.varied_pin.partition("==")
        if (cell.variant_of, name) == (base.id, peer.name) and not cell.leaves_out:
            texts.add(text)
    versions = []
    for text in texts:
        with contextlib.suppress(InvalidVersion):
            versions.append(Version(text))
    return sorted(versions)


def _cell_differences(locked: Cell, wanted: Cell, config: Config) -> Iterator[str]:
    if (locked.build, locked.python) != (wanted.build, wanted.python):
        yield f"its {locked.id} has another platform, toolchain or Python than the id says"
    elif replace(locked, peers=(), unlocked="") != replace(wanted, peers=()):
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
        elif not locked.unlocked:
            for entry in want.install:
                needed = is_wheel_path(entry) or applies_on(Requirement(entry), wanted.target)
                if needed and not any(meets(pin, entry) for pin in peer.install):
                    yield f"it pins no version that satisfies {entry}"


def _changed_peer_files(plan: Plan, project: Project) -> list[str]:
    hashes = {}
    for cell in plan.cells:
        for peer in cell.peers:
            if peer.install and is_wheel_path(peer.install[0]) and not cell.unlocked:
                hashes[peer.install[0]] = peer.sha256
    reasons = []
    for path, sha256 in hashes.items():
        file = project.root / path
        if not file.is_file() or file_sha256(file) != sha256:
            reasons.append(f"the peer {path} is not the file that was locked")
    return reasons
