"""Two distributions that install different bytes at one path."""

from collections import defaultdict
from collections.abc import Iterator

from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.model.findings import Culprit, Finding, Severity
from coimport.model.targets import Platform
from coimport.rules.evidence.rule import Rule
from coimport.rules.evidence.wording import command
from coimport.scan.metadata import same_bytes
from coimport.scan.paths import is_named_like_library, is_named_like_module
from coimport.support.words import count

# What sloppy packaging leaves in site-packages, and nobody imports.
_STRAY_TOPS = frozenset(
    {
        "..",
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
_RIVALS = 16
MODULE, LIBRARY, CODE, OTHER = range(4)


def collisions(inventory: Inventory) -> Iterator[Finding]:
    binaries = {binary.path: binary for binary in inventory.binaries}
    for (first, second), paths in _collisions(inventory.distributions).items():
        one, other = inventory.distributions[first], inventory.distributions[second]
        ranks = {path: rank for path in paths if (rank := _rank(path, one, other, binaries.get(path))) is not None}
        if ranks:
            path = min(ranks, key=lambda path: (ranks[path], path))
            yield _finding(one, other, path, len(ranks) - 1, ranks[path] != OTHER, binaries.get(path))


def _collisions(distributions: tuple[Distribution, ...]) -> dict[tuple[int, int], list[str]]:
    """Each claim to a path is compared with the first few only, which keeps this linear."""
    claims: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    ignore_case = any(each.platform in (Platform.WINDOWS, Platform.MACOS) for each in distributions)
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


def _rank(path: str, one: Distribution, other: Distribution, binary: Binary | None) -> int | None:
    """How much the loss of this file matters. None if not at all."""
    top, _, rest = path.partition("/")
    if binary or is_named_like_library(path):
        return MODULE if (binary and binary.module) or is_named_like_module(path) else LIBRARY
    if top in _STRAY_TOPS or not (rest or path.endswith((".py", ".pth"))):
        return None
    if path.endswith("/__init__.py"):
        stubs = [path in each.stubs or same_bytes(each.files.get(path, ""), _EMPTY) for each in (one, other)]
        if any(stubs):
            return None if all(stubs) else OTHER
    return CODE if path.endswith(".py") else OTHER


def _finding(
    one: Distribution, other: Distribution, path: str, more: int, fatal: bool, binary: Binary | None
) -> Finding:
    where = f"{path} and {count(more, 'other path')}" if more else path
    return Finding(
        "file-collision",
        Severity.ERROR if fatal else Severity.WARNING,
        f"{one.name} and {other.name} install different files at {where}. "
        "Whichever is installed last overwrites the other's, and no installer says so.",
        tuple(Culprit(each.name, path, each.version) for each in (one, other)),
        today=f"uninstall both {one.name} and {other.name}, then install only one of them",
        maintainers="give each distribution a package of its own, or move the common files to one that both require",
        reproduce=command("scan", [binary] if binary else [], [one, other]),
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
)
