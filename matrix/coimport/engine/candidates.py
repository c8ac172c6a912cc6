"""What a distribution offers to import, going by its files. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from coimport.engine.namespaces import NOT_FOR_USERS, below_namespaces, is_namesake
from coimport.engine.request import Request
from coimport.model.binaries import Binary, Distribution, Inventory
from coimport.scan.paths import below


@dataclass(frozen=True)
class Candidates:
    packages: tuple[str, ...]  # those that bear its name or hold its native code
    other_packages: tuple[str, ...]
    natives: tuple[Binary, ...]
    top_level: tuple[str, ...]  # every package and Python module that is meant for users, also below a namespace


def candidates_of(distribution: Distribution, inventory: Inventory) -> Candidates:
    binaries = [binary for binary in inventory.binaries if binary.distribution == distribution.name]
    natives = sorted((binary for binary in binaries if binary.module), key=lambda binary: binary.module or "")
    binary_paths = [below(distribution.path_folders, binary.path) for binary in binaries]
    native_paths = [below(distribution.path_folders, binary.path) for binary in natives]
    distribution = _as_imported(distribution)
    holders, namesakes, public, top_level = [], [], [], []
    for root in _roots(distribution):
        folder = root.replace(".", "/") + "/"
        bears_its_name = is_namesake(root, distribution)
        is_for_users = not NOT_FOR_USERS.search(root)
        if bears_its_name:
            namesakes.append(root)
        if is_for_users and not root.startswith("_"):
            public.append(root)
            if any(path.startswith(folder) for path in binary_paths):
                holders.append(root)
        if is_for_users or bears_its_name or any(path.startswith(folder) for path in native_paths):
            top_level.append(root)
    main = [name for name in namesakes if name not in holders] + holders or (public if len(public) == 1 else [])
    others = [] if main else public
    return Candidates(tuple(main), tuple(others), tuple(natives), _through_namespaces(top_level, distribution, natives))


def native_modules(offer: Candidates, request: Request) -> dict[str, str]:
    """Map each native module that the config does not excuse to its file."""
    files = {}
    for binary in offer.natives:
        if binary.module and request.excuse_for(binary.module) is None:
            files[binary.module] = binary.path
    return files


def _as_imported(distribution: Distribution) -> Distribution:
    """Name its files as an import finds them: from a .pth file's folder on, and bytecode in place of a source."""
    files = {}
    for path, digest in distribution.files.items():
        source = path.removesuffix("c") if path.endswith(".pyc") else path
        files[below(distribution.path_folders, source)] = digest
    namespaces = tuple(below(distribution.path_folders, path) for path in distribution.namespaces)
    return replace(distribution, files=files, namespaces=namespaces)


def _through_namespaces(roots: Sequence[str], distribution: Distribution, natives: Sequence[Binary]) -> tuple[str, ...]:
    """Put a namespace's modules in its place. Importing one of them runs the namespace's own `__init__.py` too."""
    inner = below_namespaces(distribution, {binary.module or "" for binary in natives})
    kept = [root for root in roots if not any(module.startswith(f"{root}.") for module in inner)]
    return tuple(dict.fromkeys([*kept, *inner]))


def _roots(distribution: Distribution) -> list[str]:
    """List the top-level modules, and the outermost packages, which may lie inside a namespace."""
    packages = [path.removesuffix("/__init__.py") for path in distribution.files if path.endswith("/__init__.py")]
    outermost: list[str] = []
    for package in sorted(packages):
        if not any(package.startswith(f"{root}/") for root in outermost):
            outermost.append(package)
    modules = [path.removesuffix(".py") for path in distribution.files if path.endswith(".py") and "/" not in path]
    names = []
    for root in (*outermost, *sorted(modules)):
        if all(part.isidentifier() for part in root.split("/")):
            names.append(root.replace("/", "."))
    return names
