"""Finds the first modules and packages below a distribution's namespaces, going by its files. Pure.

Python takes any folder with no `__init__.py` for a namespace. Most hold data, so one counts only on some other sign.
"""

import re
from collections.abc import Collection, Sequence

from coimport.engine.composer import with_parents
from coimport.model.binaries import Distribution
from coimport.scan.paths import module_at

# What sloppy packaging leaves in a wheel. No native module is judged by its name.
NOT_FOR_USERS = re.compile(
    r"(^|\.)(_*tests?|_*testing|_?test_\w+|\w+_tests?|conftest|examples?|benchmarks?|docs?|setup|noxfile|__\w+__)(\.|$)"
)
_DATA_FOLDER = re.compile(r"s?bin|lib(64|exec|s)?|include|share|etc|data|scripts|tools|cmake|templates|samples")
_PYTHON_FILES = (".py", ".pyi", "/py.typed")


def below_namespaces(distribution: Distribution, natives: Collection[str]) -> list[str]:
    """List the public ones. `natives` are the names of its native modules."""
    declared = {module_at(path) for path in distribution.namespaces}
    modules = {module_at(path) for path in distribution.files if _is_importable(path)} - declared
    real = {*modules, *natives}
    first = [module for module in real if real.isdisjoint(_parents(module))]
    public = [module for module in first if "._" not in f".{module}" and not NOT_FOR_USERS.search(module)]

    known = declared | _named_after(distribution, first)  # namespaces, whatever they are called
    for module in first:
        if module in natives:
            known.update(_parents(module))
    likely = _likely_namespaces(distribution, [module for module in public if module in modules])
    occupied = {module.rpartition(".")[0] for module in public}
    homes = declared | {module.rpartition(".")[0] for module in natives}
    # These may hold further namespaces. Once one has modules to offer, its other folders are taken for their data.
    outer = {name for name in known if name in homes or is_namesake(name, distribution)} - occupied

    namespaces = known | likely
    found = []
    for module in public:
        folders = _parents(module)
        if not folders or module in natives:
            continue
        if any(_is_for_data(folder) for folder in folders if folder not in known):
            continue
        if folders[-1] in namespaces or (len(folders) > 1 and folders[-2] in outer):
            found.append(module)
    return sorted(found)


def is_namesake(module: str, distribution: Distribution) -> bool:
    return re.sub(r"[_.]+", "-", module).lower() == distribution.name


def _named_after(distribution: Distribution, modules: Collection[str]) -> set[str]:
    """Find what bears the distribution's name, and the folders around that: `a.b` for a-b, or failing that for b."""
    whole, ending = set(), set()
    for module in modules:
        for name in with_parents(module):
            if is_namesake(name, distribution):
                whole.update(with_parents(name))
            elif is_namesake(name.rpartition(".")[2], distribution) and not any(map(_is_for_data, _parents(name))):
                ending.update(with_parents(name))
    return whole or ending


def _is_for_data(folder: str) -> bool:
    return bool(_DATA_FOLDER.fullmatch(folder.rpartition(".")[2]))


def _likely_namespaces(distribution: Distribution, modules: Collection[str]) -> set[str]:
    """Find the folders around a package. In a wheel with no other Python to offer, add those of Python alone."""
    folders: set[str] = set()
    packages = [module for module in modules if f"{module.replace('.', '/')}/__init__.py" in distribution.files]
    for package in packages:
        folders.update(_parents(package))
    if not packages and all("." in module for module in modules):
        with_data = {path.partition("/")[0] for path in distribution.files if not path.endswith(_PYTHON_FILES)}
        folders.update({module.partition(".")[0] for module in modules} - with_data)
    return folders


def _is_importable(path: str) -> bool:
    return path.endswith(".py") and all(part.isidentifier() for part in path.removesuffix(".py").split("/"))


def _parents(module: str) -> Sequence[str]:
    return with_parents(module)[:-1]
