"""The import hooks that several experiments share. Users read them in coimport_fix.py, so they are short."""

from collections.abc import Iterable, Iterator

from coimport.model.binaries import Inventory
from coimport.model.scenarios import Experiment

_AROUND_IMPORT = '''\
import contextlib
import os
import sys


def around_import(names, context):
    """Loads each module in `names` inside `context()`. Nothing happens unless one of them is imported."""

    class Finder:
        def find_spec(self, name, path=None, target=None):
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if name in names else ():
                spec = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
                if spec and spec.loader:
                    spec.loader.create_module = context()(spec.loader.create_module)
                    spec.loader.exec_module = context()(spec.loader.exec_module)
                    return spec

    sys.meta_path.insert(0, Finder())'''

_KEEP_APART = '''\
def keep_apart(names, prefix):
    """Gives these modules a registry of their own, by swapping it for the shared one while they load."""
    mark, depth = f"private to {names[0]}: ", [0]

    def swap():
        import builtins
        import ctypes

        address = ctypes.c_void_p
        interpreter = ctypes.PYFUNCTYPE(address)(("PyInterpreterState_Main", ctypes.pythonapi))()
        state = ctypes.PYFUNCTYPE(address, address)(("PyInterpreterState_GetDict", ctypes.pythonapi))(interpreter)
        for holder in (ctypes.cast(state, ctypes.py_object).value, vars(builtins), sys.modules):
            keys = [key for key in holder if str(key).startswith((prefix, mark)) and "_call_once_" not in key]
            holder.update({key[len(mark) :] if key.startswith(mark) else mark + key: holder.pop(key) for key in keys})

    @contextlib.contextmanager
    def private():
        depth[0] += 1
        if depth[0] == 1:
            swap()
        try:
            yield
        finally:
            depth[0] -= 1
            if depth[0] == 0:
                swap()

    around_import(names, private)'''

_LOAD_FIRST = '''\
def load_first(names, library, for_everyone=False):
    """Loads a library before these modules: one of the system's by its name, or a wheel's by its path."""

    @contextlib.contextmanager
    def after_the_library():
        import ctypes

        path = os.path.expandvars(library)
        paths = [os.path.join(folder, path) for folder in sys.path if "/" in path]
        mode = ctypes.RTLD_GLOBAL if for_everyone else ctypes.RTLD_LOCAL
        ctypes.CDLL(next(filter(os.path.exists, paths), path), mode)
        yield

    around_import(names, after_the_library)'''

_LOAD_NOW = '''\
def load_now(library):
    """Loads a library before any package can: a wheel's by its path in the wheel, or another by its whole path."""
    import ctypes
    import os
    import sys

    paths = [os.path.join(folder, library) for folder in sys.path]
    for path in filter(os.path.exists, paths):
        ctypes.CDLL(path)
        break'''

_PARAGRAPH = "\n\n\n"


def at_start(title: str, definition: str, *arguments: object) -> Experiment:
    """Make an experiment that calls the one function in `definition` with `arguments`, before the program starts."""
    name = definition.removeprefix("def ").partition("(")[0]
    call = f"{name}({', '.join(map(ascii, arguments))})"
    return Experiment(title, _PARAGRAPH.join([definition, call]))


def hook(title: str, definition: str, *arguments: object) -> Experiment:
    """Do as `at_start`, for a function that uses `around_import`."""
    return Experiment(title, _PARAGRAPH.join([_AROUND_IMPORT, at_start(title, definition, *arguments).code]))


def load_at_start(title: str, library: str) -> Experiment:
    return at_start(title, _LOAD_NOW, library)


def keep_apart(title: str, modules: Iterable[str], prefix: str) -> Experiment:
    return hook(title, _KEEP_APART, sorted(modules), prefix)


def load_first(title: str, modules: Iterable[str], library: str, *, for_everyone: bool = False) -> Experiment:
    if for_everyone:
        return hook(title, _LOAD_FIRST, sorted(modules), library, True)
    return hook(title, _LOAD_FIRST, sorted(modules), library)


def together(experiments: Iterable[Experiment]) -> Experiment:
    """Make one experiment that does all of them at once, with each function defined once."""
    listed = list(experiments)
    paragraphs: list[str] = []
    variables: list[tuple[str, str]] = []
    files: list[tuple[str, bytes]] = []
    removed: set[str] = set()
    instruments: list[str] = []
    for experiment in listed:
        if experiment.code:
            paragraphs += experiment.code.split(_PARAGRAPH)
        variables += experiment.variables
        files += experiment.files
        removed |= experiment.removed
        instruments += experiment.instruments
    return Experiment(
        title=" and ".join(experiment.title for experiment in listed),
        code=_PARAGRAPH.join(dict.fromkeys(paragraphs)),
        variables=tuple(variables),
        files=tuple(files),
        removed=frozenset(removed),
        skips_preload=any(experiment.skips_preload for experiment in listed),
        instruments=tuple(instruments),
    )


def entrances(distribution: str, inventory: Inventory) -> set[str]:
    """Name the modules through which a distribution's code first runs: its outermost packages and modules."""
    modules: set[str] = set()
    for installed in inventory.distributions:
        if installed.name == distribution:
            modules.update(_python_modules(installed.files))
    for binary in inventory.binaries:
        if binary.distribution == distribution and binary.module:
            modules.add(binary.module)
    if not modules:  # a wheel of bare libraries is loaded by the packages that require it
        return _packages_that_require(distribution, inventory)
    return {module for module in modules if modules.isdisjoint(_parents(module))}


def _python_modules(files: Iterable[str]) -> Iterator[str]:
    """Name the packages and the top-level modules among `files`."""
    for path in files:
        if path.endswith("/__init__.py"):
            stem = path.removesuffix("/__init__.py")
        elif path.endswith(".py") and "/" not in path:
            stem = path.removesuffix(".py")
        else:
            continue
        if "." not in stem:
            yield stem.replace("/", ".")


def _packages_that_require(distribution: str, inventory: Inventory) -> set[str]:
    packages: set[str] = set()
    for user in inventory.distributions:
        if distribution in user.requires and user.name != distribution:
            packages.update(path.partition("/")[0] for path in user.files if path.endswith("/__init__.py"))
    return packages


def _parents(module: str) -> Iterator[str]:
    while "." in module:
        module = module.rpartition(".")[0]
        yield module
