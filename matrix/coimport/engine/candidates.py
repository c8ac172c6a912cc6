"""What a distribution offers to import, going by its files. Pure."""

import re
from dataclasses import dataclass

from coimport.model.binaries import Binary, Distribution, Inventory

# Only for choosing which pure Python package stands for a distribution. No native module is judged by its name.
_NOT_FOR_USERS = re.compile(r"(^|\.)(_*tests?|_*testing|_?test_\w+|\w+_tests?|examples?|benchmarks?|docs?|setup)(\.|$)")


@dataclass(frozen=True)
class Candidates:
    packages: tuple[str, ...]  # those that hold its native code, or else that bear its name
    other_packages: tuple[str, ...]
    natives: tuple[Binary, ...]


def candidates_of(distribution: Distribution, inventory: Inventory) -> Candidates:
    binaries = [binary for binary in inventory.binaries if binary.distribution == distribution.name]
    natives = [binary for binary in binaries if binary.module]
    roots = _roots(distribution)
    holders = [root for root in roots if any(each.path.startswith(root.replace(".", "/") + "/") for each in binaries)]
    namesakes = [root for root in roots if re.sub(r"[_.]+", "-", root).lower() == distribution.name]
    public = [root for root in roots if not root.startswith("_") and not _NOT_FOR_USERS.search(root)]
    main = [root for root in holders if root in public] or namesakes or (public if len(public) == 1 else [])
    others = [] if main else public
    return Candidates(tuple(main), tuple(others), tuple(sorted(natives, key=lambda binary: binary.module or "")))


def _roots(distribution: Distribution) -> list[str]:
    """Top-level modules, and the outermost packages, which may lie inside a namespace."""
    packages = {path.removesuffix("/__init__.py") for path in distribution.files if path.endswith("/__init__.py")}
    outermost: list[str] = []
    for package in sorted(packages):
        if not any(package.startswith(f"{root}/") for root in outermost):
            outermost.append(package)
    modules = [path.removesuffix(".py") for path in distribution.files if path.endswith(".py") and "/" not in path]
    return [
        root.replace("/", ".")
        for root in (*outermost, *sorted(modules))
        if "." not in root and _is_name(root.replace("/", "."))
    ]


def _is_name(module: str) -> bool:
    return all(part.isidentifier() for part in module.split("."))
