"""Two distributions that install different bytes at one path."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum, auto

from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.findings import Culprit, Finding, Severity
from coimport.model.targets import Platform
from coimport.rules.evidence.import_names import rivals_for_a_name
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wording import command
from coimport.scan.metadata import same_bytes
from coimport.scan.paths import is_named_like_library, is_named_like_module
from coimport.support.words import count

# What sloppy packaging leaves in site-packages, and nobody imports.
_STRAY_TOPS = frozenset(
    {
        "bin",
        "test",
        "tests",
        "testing",
        "doc",
        "docs",
        "example",
        "examples",
        "benchmark",
        "benchmarks",
        "scripts",
    }
    | {"setup.py", "conftest.py", "noxfile.py", "__init__.py", "licenses", "__pycache__"}
)
_EMPTY = "sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU"
# The way to the environment's root, as a wheel's own listing has it and as an installer records it.
_TO_THE_ROOT = re.compile(r"\.\./data/|(\.\./)+")
_COMMAND_FOLDERS = frozenset({"bin", "scripts", "Scripts"})
_DOCUMENTS = ("share/doc/", "share/man/", "share/licenses/", "man/")
_RIVALS = 16


class _Loss(IntEnum):
    """What an overwritten file is, the gravest first."""

    MODULE = auto()
    LIBRARY = auto()
    CODE = auto()
    OTHER = auto()


def collisions(inventory: Inventory) -> Iterator[Finding]:
    binaries = {binary.path: binary for binary in inventory.binaries}
    for (first, second), paths in _collisions(inventory.distributions).items():
        one, other = inventory.distributions[first], inventory.distributions[second]
        losses = []
        for path in paths:
            if loss := _loss(path, one, other, binaries.get(path)):
                losses.append((loss, path))
        if losses:
            losses.sort()
            gravest, first_path = losses[0]
            yield _finding(one, other, tuple(path for _, path in losses), gravest, binaries.get(first_path))
    yield from _shadowed_modules(inventory)


def _shadowed_modules(inventory: Inventory) -> Iterator[Finding]:
    by_owners = defaultdict(list)
    for first, second in rivals_for_a_name(inventory.distributions):
        one, other = first.owner, second.owner
        # Either may be meant to stand in for the other, as a compiled build of it is.
        is_meant = one.name in other.requires or other.name in one.requires
        are_stubs = _is_stub(first.path, one) and _is_stub(second.path, other)
        is_stray = first.name.partition(".")[0] in _STRAY_TOPS or first.path in _STRAY_TOPS
        if _coexist(one, other) and not (is_meant or are_stubs or is_stray):
            by_owners[one.name, other.name].append((first, second))
    for (name, other_name), pairs in by_owners.items():
        first, second = pairs[0]
        yield Finding(
            RULE.name,
            Severity.WARNING,
            f"{name}'s {first.path} and {other_name}'s {second.path} both need the import name {first.name}. "
            "Only one can have it.",
            tuple(Culprit(claim.owner.name, claim.path, claim.owner.version) for claim in (first, second)),
            today=f"install {name} and {other_name} in separate environments",
            maintainers="keep each distribution's modules inside a package of its own",
            reproduce=command("scan", [], [first.owner, second.owner]),
            files=tuple(claim.path for claim, _ in pairs) if len(pairs) > 1 else (),
        )


def _loss(path: str, one: Distribution, other: Distribution, binary: Binary | None) -> _Loss | None:
    """Say what is lost with this file, or give None if nobody would miss it."""
    if (binary and binary.module) or is_named_like_module(path):
        return _Loss.MODULE
    if binary or is_named_like_library(path):
        return _Loss.LIBRARY
    if path.startswith("../"):
        return _Loss.OTHER if _is_shared_data_or_command(path) else None
    top, _, rest = path.partition("/")
    if top in _STRAY_TOPS or not (rest or path.endswith((".py", ".pth"))):
        return None
    if _is_stub(path, one) and _is_stub(path, other):
        return None
    if path.endswith(".py") and not _is_stub(path, one) and not _is_stub(path, other):
        return _Loss.CODE
    return _Loss.OTHER


def _is_shared_data_or_command(path: str) -> bool:
    """Judge a file outside site-packages."""
    if path.startswith("../headers/"):  # installers give each distribution a folder of its own for these
        return False
    below_root = _TO_THE_ROOT.sub("", path, count=1)
    top, _, rest = below_root.partition("/")
    if not rest or below_root.startswith(_DOCUMENTS):
        return False
    return top in _COMMAND_FOLDERS or top not in _STRAY_TOPS


def _is_stub(path: str, owner: Distribution) -> bool:
    is_empty = same_bytes(owner.files.get(path, ""), _EMPTY) is True
    return path.endswith("/__init__.py") and (path in owner.stubs or path in owner.namespaces or is_empty)


def _collisions(distributions: tuple[Distribution, ...]) -> dict[tuple[int, int], list[str]]:
    """Map pairs of indexes to the paths where they differ. To stay linear, a claim is compared with the first few."""
    claims: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    ignore_case = any(owner.platform in (Platform.WINDOWS, Platform.MACOS) for owner in distributions)
    found = defaultdict(list)
    for index, distribution in enumerate(distributions):
        for path, digest in distribution.files.items():
            if not digest:
                continue
            earlier = claims[path.lower() if ignore_case else path]
            for rival, rival_digest in earlier[:_RIVALS]:
                if same_bytes(digest, rival_digest) is False and _coexist(distribution, distributions[rival]):
                    found[rival, index].append(path)
                    break
            earlier.append((index, digest))
    return found


def _coexist(one: Distribution, other: Distribution) -> bool:
    return one.name != other.name and (one.platform is other.platform or None in (one.platform, other.platform))


def _finding(
    one: Distribution, other: Distribution, paths: tuple[str, ...], loss: _Loss, binary: Binary | None
) -> Finding:
    path, more = paths[0], len(paths) - 1
    where = f"{path} and {count(more, 'other path')}" if more else path
    return Finding(
        "file-collision",
        Severity.WARNING if loss is _Loss.OTHER else Severity.ERROR,
        f"{one.name} and {other.name} install different files at {where}. "
        "Whichever is installed last overwrites the other's, and no installer says so.",
        tuple(Culprit(owner.name, path, owner.version) for owner in (one, other)),
        today=f"uninstall both {one.name} and {other.name}, then install only one of them",
        maintainers="give each distribution a package of its own, or move the common files to one that both require",
        reproduce=command("scan", [binary] if binary else [], [one, other]),
        files=paths if more else (),
    )


RULE = Rule(
    "file-collision",
    summary="Two distributions install different files at one path",
    mechanism="Installers overwrite files with no warning. The package that results is a mix of both, depends on the "
    "order of installation, and loses files when either distribution is removed.",
    example="onnxruntime-openvino 1.20.0 and onnxruntime 1.20.1 both install the `onnxruntime` package. If the "
    "plain one comes last, the OpenVINO provider vanishes.",
    today="Uninstall both, then install only one of them.",
    maintainers="Give each distribution a package of its own, or move the common files to a distribution that "
    "both require.",
    in_files=collisions,
    needs_no_failure=True,
)
