"""Finds settings that have the right type and still make no sense."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from coimport.config.parse import suggestion
from coimport.config.peers import exact_version, is_wheel_path, peer_name
from coimport.config.subjects import read_subject
from coimport.model.config import Config, Isolation
from coimport.model.targets import OLDEST_MINOR, TOOLCHAINS_FOR, normal_arch

# Room for the Pythons that come out during this release's life, while "3.99" or "3.111" is a slip.
_PYTHONS = [f"3.{minor}" for minor in range(OLDEST_MINOR, 20)]
_FREE_THREADED = [f"3.{minor}t" for minor in range(13, 20)]


@dataclass(frozen=True)
class KnownNames:
    rules: Collection[str]
    contracts: Collection[str]


def check_config(config: Config, root: Path, known: KnownNames) -> list[str]:
    return [
        *_paths(config, root),
        *_pythons(config, root),
        *_targets(config),
        *_peers(config, root),
        *module_names("exercises", config.exercises),
        *_modules_tried(config),
        *_isolation("isolation", config.isolation),
        *_controls(config, known),
        *unknown_names("waivers", "rule", (waiver.rule for waiver in config.waivers), known.rules),
        *unknown_names("contracts", "contract", config.contracts, known.contracts),
    ]


def _paths(config: Config, root: Path) -> Iterator[str]:
    folders = [("subjects", path) for path in config.subjects]
    folders += [(f"controls.{c.name}", path) for c in config.controls for path in (c.project, c.partner) if path]
    files = [(f"exercises.{module}", path) for module, path in config.exercises.items()]
    files += [("models", path) for path in config.models] + [("profiles", path) for path in config.profiles]
    yield from (_lacking(where, "folder", path, root) for where, path in folders if not (root / path).is_dir())
    yield from (_lacking(where, "file", path, root) for where, path in files if not (root / path).is_file())
    yield from _repeated("subjects", config.subjects)


def _lacking(where: str, what: str, path: str, root: Path) -> str:
    advice = " Write paths with forward slashes." if "\\" in path else ""
    return f"{where}: there is no {what} {path!r} in {root}.{advice}"


def _pythons(config: Config, root: Path) -> Iterator[str]:
    subjects = {path: read_subject(root / path) for path in config.subjects} if config.pythons else {}
    for where, python in [*(("pythons", each) for each in config.pythons), ("abi3", config.abi3)]:
        if python is None:
            continue
        if python not in _PYTHONS and (where == "abi3" or python not in _FREE_THREADED):
            example = '"3.12"' if where == "abi3" else '"3.12", or "3.13t" for a free-threaded build'
            yield f"{where}: {python!r} is not a CPython version from 3.{OLDEST_MINOR} on. Write it like {example}."
        elif where == "pythons":
            for path, subject in subjects.items():
                if not subject.admits(python):
                    yield f"pythons: {subject.name or path} requires Python {subject.requires_python}, not {python}."


def _targets(config: Config) -> Iterator[str]:
    for platform, archs in config.archs.items():
        known = ("x86_64", normal_arch(platform, "arm64"))
        yield from unknown_names(f"archs.{platform}", "architecture", (normal_arch(platform, a) for a in archs), known)
    for platform, toolchains in config.toolchains.items():
        fitting = TOOLCHAINS_FOR[platform]
        for toolchain in toolchains:
            if toolchain not in fitting:
                yield f"toolchains.{platform}: {toolchain} does not build for {platform}. Use {' or '.join(fitting)}."


def _peers(config: Config, root: Path) -> Iterator[str]:
    names = []
    unconditional: dict[str, list[Version | None]] = {}
    for entry in config.peers:
        try:
            names.append(peer_name(entry))
        except ValueError as error:
            yield _malformed("peers", entry, error)
            continue
        if is_wheel_path(entry) and not (root / entry).is_file():
            yield _lacking("peers", "file", entry, root)
        if not is_wheel_path(entry) and not Requirement(entry).marker:
            unconditional.setdefault(names[-1], []).append(exact_version(entry))
    for name, pins in unconditional.items():
        if len(pins) > 1 and not (config.peer_versions and all(pins) and len(set(pins)) == len(pins)):
            advice = (
                ', or set peer-versions = "newest" to test each pin' if all(set(pins)) and len(set(pins)) > 1 else ""
            )
            yield f"peers: {name} is listed {len(pins)} times. Keep one{advice}."
    yield from unknown_names("absent", "peer", map(canonicalize_name, config.absent), names)
    for control in config.controls:
        yield from unknown_names(
            f"controls.{control.name}.beside", "peer", map(canonicalize_name, control.beside), names
        )
    yield from _requirements("test-requires", config.test_requires)


def _requirements(where: str, entries: Iterable[str]) -> Iterator[str]:
    for entry in entries:
        try:
            Requirement(entry)
        except ValueError as error:
            yield _malformed(where, entry, error)


def _malformed(where: str, entry: str, error: ValueError) -> str:
    return f'{where}: {entry!r} is not a requirement like "scipy>=1.15". {str(error).splitlines()[0]}.'


def _modules_tried(config: Config) -> Iterator[str]:
    listed = [module for group in config.alternatives for module in group]
    yield from module_names("alternatives", listed)
    yield from _repeated("alternatives", listed)
    if any(len(group) < 2 for group in config.alternatives):
        yield 'alternatives: each list needs two or more modules, like [["pkg._avx2", "pkg._generic"]].'
    for pattern in config.excused:
        if not re.fullmatch(r"[\w.*?!\[\]-]+", pattern):
            yield f'excused: {pattern!r} is not an import name or a glob, like "pkg._cuda" or "pkg._cuda*".'


def _isolation(where: str, isolation: Isolation) -> Iterator[str]:
    grouped = Counter(module for group in isolation.groups for module in set(group))
    yield from module_names(where, [*grouped, *isolation.keep])
    if any(not group for group in isolation.groups):
        yield f"{where}.groups: a group is empty. Name its modules, or remove it."
    for module, count in grouped.items():
        if count > 1:
            yield f"{where}.groups: {module} is in {count} groups, and can have only one id. Merge those groups."
        if module in isolation.keep:
            yield f"{where}: {module} is both in a group and in keep. To share the default id, keep the whole group."


def _controls(config: Config, known: KnownNames) -> Iterator[str]:
    for control in config.controls:
        yield from _isolation(f"controls.{control.name}.isolation", control.isolation)
        yield from unknown_names(f"controls.{control.name}", "rule", [control.rule], known.rules)
        yield from _requirements(f"controls.{control.name}.requires", control.requires)
        if control.requires and control.beside:
            yield f"controls.{control.name}: requires takes the place of the peers, so remove it or beside."
    yield from dict.fromkeys(
        problem
        for platform, toolchains in TOOLCHAINS_FOR.items()
        for toolchain in toolchains
        for problem in _repeated("controls", (c.name for c in config.controls if c.applies_to(platform, toolchain)))
    )


def module_names(where: str, modules: Iterable[str]) -> Iterator[str]:
    for module in modules:
        if not re.fullmatch(r"\w+(\.\w+)*", module):
            yield f'{where}: {module!r} is not an import name like "pkg._core".'


def unknown_names(where: str, what: str, names: Iterable[str], known: Collection[str]) -> Iterator[str]:
    return (f"{where}: unknown {what} {name!r}{suggestion(name, known)}" for name in names if name not in known)


def _repeated(where: str, names: Iterable[str]) -> Iterator[str]:
    return (
        f"{where}: {name} is listed {count} times. Keep one." for name, count in Counter(names).items() if count > 1
    )
