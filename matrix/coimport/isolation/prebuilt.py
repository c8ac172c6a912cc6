"""Gives the modules of a finished wheel their own pybind11 ids, with no compiler."""

import itertools
import stat
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from coimport.errors import IncompleteError, UnreadableError
from coimport.install.tags import wheel_fits
from coimport.isolation import splits
from coimport.isolation.advice import foreign_findings, link_findings
from coimport.isolation.foreign import binding_binaries, is_in_own_namespace, suspected_foreign, types_elsewhere
from coimport.isolation.id_bytes import new_id
from coimport.isolation.importing import ImportReport, import_modules
from coimport.isolation.modules import Module, binding_modules, installed_path, readable_type
from coimport.isolation.proof import is_default_id
from coimport.isolation.rewriting import with_own_ids
from coimport.isolation.splits import Link
from coimport.isolation.wheel_files import Member, info_folder, write_wheel
from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.config import Isolation, Scope
from coimport.model.findings import Finding, Severity
from coimport.model.targets import OLDEST_MINOR, Depth, Target, host_target, normal_arch
from coimport.scan.inventory import read_wheels
from coimport.support import progress
from coimport_buildcfg.policy import TagPolicy

_NOTE_FILE = "COIMPORT"  # in .dist-info
_NO_SOURCES = "a build from source would tell more"
_REBUILD = "Build it from source with `coimport build`."


@dataclass(frozen=True)
class IsolatedWheel:
    wheel: Path  # the given one, if nothing had to change
    inventory: Inventory
    findings: tuple[Finding, ...]  # with an error among them, the wheel is not to be used
    depth: Depth = Depth.SCANNED


@dataclass(frozen=True)
class _Original:
    wheel: Path
    inventory: Inventory
    modules: Sequence[Module]  # those with a default id
    target: Target
    timeout: float
    scratch: Path
    dependencies: Sequence[Path]  # those among the other given wheels
    trials: Iterator[int] = field(default_factory=itertools.count)

    @property
    def loose(self) -> list[Binary]:
        """Libraries with a default id that no module links. Any of the modules may open them."""
        linked = {part.binary.path for module in self.modules for part in module.parts}
        holders = (each for each in self.inventory.binaries if any(map(is_default_id, each.pybind11_ids)))
        return [each for each in holders if each.path not in linked]

    def rewritten(self, policy: TagPolicy) -> tuple[Path, dict[str, tuple[str, ...]]]:
        """The new wheel, and the ids that each of its binaries must have."""
        by_tag: dict[str, dict[str, Binary]] = {}
        for module in self.modules:
            if tag := policy.tag_for(module.name):
                loose = (each for each in self.loose if module.ids.intersection(each.pybind11_ids))
                binaries = (*(part.binary for part in module.parts), *loose)
                by_tag.setdefault(tag, {}).update({each.path: each for each in binaries})
        ids = {each.path: each.pybind11_ids for each in self.inventory.binaries}
        files: dict[str, bytes] = {}
        wheel = self.scratch / str(next(self.trials)) / self.wheel.name
        with zipfile.ZipFile(self.wheel) as archive:
            members = {installed_path(each.filename): each for each in archive.infolist() if not each.is_dir()}
            for tag, group in by_tag.items():
                files |= with_own_ids(list(group.values()), lambda path: archive.read(members[path]), tag).files
                ids |= {
                    path: tuple(sorted(new_id(old, tag) for old in each.pybind11_ids)) for path, each in group.items()
                }
            info = info_folder(members)
            if info is None:
                raise UnreadableError(f"{self.wheel} has no .dist-info/WHEEL file", "Build the wheel again.")
            members.pop(f"{info}/{_NOTE_FILE}", None)
            note = "".join(f"{path} {' '.join(ids[path])}\n" for path in sorted(files))
            copies = (
                Member(
                    each.filename, files.get(path) or archive.read(each), bool(each.external_attr >> 16 & stat.S_IXUSR)
                )
                for path, each in members.items()
            )
            note_file = Member(f"{info}/{_NOTE_FILE}", f"`coimport isolate` set these pybind11 ids:\n{note}".encode())
            write_wheel(wheel, itertools.chain(copies, [note_file]), info)
        return wheel, ids

    def imported(self, wheel: Path) -> ImportReport:
        report = import_modules([wheel, *self.dependencies], self.modules, self.target, self.timeout)
        if report.obstacle:
            hint = "coimport imports the wheel to prove that it still works. Make its dependencies installable."
            raise IncompleteError(f"cannot import {wheel.name}: {report.obstacle}", hint)
        return report


def isolate_wheel(
    wheel: Path, given: Mapping[Path, Inventory], isolation: Isolation, timeout: float, scratch: Path
) -> IsolatedWheel:
    """`wheel` is one of `given`. The new one is left under `scratch`. Raises where an id cannot be changed whole."""
    inventory = given[wheel]
    every = binding_modules(wheel, inventory)
    modules = [module for module in every if any(map(is_default_id, module.ids))]
    findings = list(_unchangeable(every, is_ours=has_note(inventory.distributions[0].files)))
    scope = Scope.MODULE if isolation.scope is Scope.NONE else isolation.scope
    asked = TagPolicy(inventory.distributions[0].name, scope.value, isolation.groups, isolation.keep)
    isolated = [module for module in modules if asked.tag_for(module.name)]
    if not isolated or any(finding.severity is Severity.ERROR for finding in findings):
        return IsolatedWheel(wheel, inventory, tuple(findings))

    progress.announce(f"isolating {wheel.name}")
    target = _target_of(wheel, modules[0].binary)
    fitting = {path: each.distributions[0] for path, each in given.items() if wheel_fits(path.name, target)}
    fitting = {path: each for path, each in fitting.items() if each.name != asked.distribution}
    dependencies = _required_by(inventory.distributions[0], fitting)
    original = _Original(wheel, inventory, modules, target, timeout, scratch, dependencies)
    before = original.imported(wheel)
    links = _links(original, asked, before)
    if not splits.may_group(links, isolation):
        return IsolatedWheel(wheel, inventory, (*link_findings(links, modules, asked, regrouped=False), *findings))
    policy = splits.grouped(asked, links)
    new, ids = original.rewritten(policy)
    after = original.imported(new)
    if (harm := _harm(before, after)) and len(isolated) > 1 and isolation.auto_group:
        links += splits.all_linked(isolated, harm)
        policy = splits.grouped(asked, links)
        new, ids = original.rewritten(policy)
        after = original.imported(new)

    # Types can be shared in either direction: with what the wheel requires, and with a given wheel that requires it.
    users = [
        [path, *_required_by(each, fitting)] for path, each in fitting.items() if asked.distribution in each.requires
    ]
    related = [[], *users] if inventory.distributions[0].requires else users
    installs = [list(map(str, dict.fromkeys([wheel, *dependencies, *each]))) for each in related]
    neighbours = [each for each in binding_binaries(target, installs) if each[1].distribution != asked.distribution]
    rewritten = read_whole(new)
    _prove_bytes(rewritten, ids)
    _prove_live(
        isolated, policy, after, {each for _, binary in neighbours for each in binary.pybind11_ids}.union(*ids.values())
    )
    findings += _foreign(isolated, modules, policy, neighbours, before, after)
    findings += link_findings(links, modules, asked, regrouped=True)
    unseen = [module for module in isolated if module.name in after.errors and module.name in before.errors]
    findings += [_unproved(unseen, after)] if unseen else []
    return IsolatedWheel(new, rewritten, tuple(findings), Depth.SCANNED if unseen else after.depth)


def _required_by(user: Distribution, wheels: Mapping[Path, Distribution]) -> list[Path]:
    direct = [path for path, each in wheels.items() if each.name in user.requires]
    rest = {path: each for path, each in wheels.items() if path not in direct}
    return list(dict.fromkeys([*direct, *(each for path in direct for each in _required_by(wheels[path], rest))]))


def read_whole(wheel: Path) -> Inventory:
    inventory = read_wheels([wheel])
    for gap in inventory.unreadable:
        raise UnreadableError(gap.message, gap.hint)
    return inventory


def has_note(files: Iterable[str]) -> bool:
    """Whether these are the files of a wheel that was isolated here."""
    return any(path.endswith(f".dist-info/{_NOTE_FILE}") for path in files)


def _target_of(wheel: Path, module: Binary) -> Target:
    """A Python that the wheel fits: the running one, if it does."""
    host = host_target()
    archs = [normal_arch(module.platform, arch) for arch in module.archs]
    arch = host.arch if host.arch in archs else archs[0]
    usual = replace(host, platform=module.platform, arch=arch, libc="musl" if "musllinux" in wheel.name else "")
    others = (
        replace(usual, python=f"3.{minor}", abi_flags=flags) for minor in range(OLDEST_MINOR, 40) for flags in ("", "t")
    )
    return next((each for each in (usual, *others) if wheel_fits(wheel.name, each)), replace(usual, implementation="?"))


def _unchangeable(modules: Sequence[Module], *, is_ours: bool) -> Iterator[Finding]:
    for module in (each for each in modules if len(each.ids) > 1 or not each.marks):
        ids, culprits = sorted(module.ids), (module.binary.culprit,)
        if len(ids) > 1:
            message = f"{module.name} has {len(ids)} pybind11 ids, so coimport cannot give it one: {', '.join(ids)}."
            fix = "Compile all of its code with the same pybind11 and the same flags."
            yield Finding("not-isolated", Severity.ERROR, message, culprits, maintainers=fix)
        elif not ids:
            message = f"{module.name} uses nanobind, whose domain can be set only in a build. It was left as it is."
            yield Finding("not-isolated", Severity.WARNING, message, culprits, maintainers=_REBUILD)
        elif not is_default_id(ids[0]) and not is_ours:
            yield Finding("own-id", Severity.WARNING, f"{module.name} already has its own id, {ids[0]}.", culprits)


def _links(original: _Original, asked: TagPolicy, before: ImportReport) -> list[Link]:
    """Modules share an id today, so it is safe to keep together any that may need it."""
    links = []
    for one, other in itertools.permutations(original.modules, 2):
        if one.ids != other.ids or asked.tag_for(one.name) == asked.tag_for(other.name):
            continue
        helpers = {part.binary.path for part in one.parts if part.binary.pybind11_ids}
        opened = [each.path for each in original.loose if one.ids.intersection(each.pybind11_ids)]
        if (one.name, other.name) in before.inherits:
            links.append(Link(one.name, other.name, f"derives a class from one of {other.name}"))
        elif one.name > other.name:
            continue
        elif helpers.intersection(part.binary.path for part in other.parts):
            links += splits.helper_links([(one.name, other.name)])
        elif opened:
            links.append(Link(one.name, other.name, f"and {other.name} may both load {opened[0]}", "shared-helper"))
        elif (shared := one.types & other.types) and not (_binds_twice(one, before) or _binds_twice(other, before)):
            reason = f"and {other.name} both use the C++ type {readable_type(min(shared))} ({_NO_SOURCES})"
            links.append(Link(one.name, other.name, reason))
    return links


def _binds_twice(module: Module, before: ImportReport) -> bool:
    """Then the shared id is what stops it from being imported."""
    return "is already registered" in before.errors.get(module.name, "")


def _harm(before: ImportReport, after: ImportReport) -> str:
    broken = (f"{name}: {error}" for name, error in after.errors.items() if name not in before.errors)
    return next(broken, "") or next(
        (f"{name} is not bound" for name in after.unbound if name not in before.unbound), ""
    )


def _prove_bytes(rewritten: Inventory, ids: Mapping[str, tuple[str, ...]]) -> None:
    for binary in (each for each in rewritten.binaries if each.pybind11_ids != ids[each.path]):
        raise IncompleteError(f"cannot give {binary.path} its own pybind11 id: an old id is still in it", _REBUILD)


def _prove_live(isolated: Sequence[Module], policy: TagPolicy, after: ImportReport, expected: set[str]) -> None:
    """`expected` are the ids in the new wheel and in its dependencies, where an old id may rightly live on."""
    stray = [each for each in after.ids if each.startswith("__pybind11_internals_") and each not in expected]
    for module in (each for each in isolated if each.name not in after.errors):
        tag = policy.tag_for(module.name) or ""
        stray += [old for old in module.ids if old in after.ids and new_id(old, tag) not in after.ids]
    if stray:
        message = f"cannot give {policy.distribution} its own pybind11 ids: once imported, it still uses {stray[0]}"
        raise IncompleteError(message, _REBUILD)


def _foreign(
    isolated: Sequence[Module],
    modules: Sequence[Module],
    policy: TagPolicy,
    neighbours: Sequence[tuple[Path, Binary]],
    before: ImportReport,
    after: ImportReport,
) -> Iterator[Finding]:
    types = []
    for module in (each for each in isolated if not _binds_twice(each, before)):
        elsewhere = types_elsewhere([module], (each for each in neighbours if module.ids & {*each[1].pybind11_ids}))
        for found in suspected_foreign([module], [], elsewhere, after, _NO_SOURCES):
            # It may be one of the wheel's own types, which nobody got round to binding.
            is_harmless = found.name in before.unbound and is_in_own_namespace(found.name, modules, before)
            types.append(replace(found, is_error=bool(found.owner) or not is_harmless))
    yield from foreign_findings(types, modules, policy)
    if (harm := _harm(before, after)) and not any(each.is_error for each in types):
        yield Finding(
            "not-isolated",
            Severity.ERROR,
            f"{policy.distribution} breaks with ids of its own: {harm}",
            tuple(module.binary.culprit for module in isolated if module.name in after.errors),
            maintainers="List the modules that use another package's types in `keep`, under [tool.coimport.isolation].",
        )


def _unproved(modules: Sequence[Module], after: ImportReport) -> Finding:
    names = ", ".join(module.name for module in modules)
    return Finding(
        "not-isolated",
        Severity.WARNING,
        f"The new id of {names} was checked only in the file, since the import fails with the old id too: "
        f"{after.errors[modules[0].name]}",
        tuple(module.binary.culprit for module in modules),
    )
