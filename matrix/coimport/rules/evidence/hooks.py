"""The import hooks that several experiments share. Users read them in coimport_fix.py, so they are short."""

from collections.abc import Iterable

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

_PARAGRAPH = "\n\n\n"


def hook(title: str, definition: str, *arguments: object) -> Experiment:
    """`definition` is the source of one function, which the experiment calls with `arguments`."""
    name = definition.removeprefix("def ").partition("(")[0]
    call = f"{name}({', '.join(map(ascii, arguments))})"
    return Experiment(title, _PARAGRAPH.join([_AROUND_IMPORT, definition, call]))


def keep_apart(title: str, modules: Iterable[str], prefix: str) -> Experiment:
    return hook(title, _KEEP_APART, sorted(modules), prefix)


def load_first(title: str, modules: Iterable[str], library: str, *, for_everyone: bool = False) -> Experiment:
    return hook(title, _LOAD_FIRST, sorted(modules), library, *[True] * for_everyone)


def together(experiments: Iterable[Experiment]) -> Experiment:
    """All of them at once, with each function defined once."""
    listed = list(experiments)
    paragraphs = dict.fromkeys(part for each in listed if each.code for part in each.code.split(_PARAGRAPH))
    return Experiment(
        " and ".join(each.title for each in listed),
        _PARAGRAPH.join(paragraphs),
        tuple(pair for each in listed for pair in each.variables),
        tuple(pair for each in listed for pair in each.files),
        frozenset().union(*(each.removed for each in listed)),
        any(each.skips_preload for each in listed),
    )


def entrances(distribution: str, inventory: Inventory) -> set[str]:
    """The modules through which a distribution's code first runs: its outermost packages and modules."""
    files = [path for each in inventory.distributions if each.name == distribution for path in each.files]
    packages = {path.removesuffix("/__init__.py") for path in files if path.endswith("/__init__.py")}
    names = {path.removesuffix(".py") for path in files if path.endswith(".py") and "/" not in path} | packages
    names = {name.replace("/", ".") for name in names if "." not in name}
    names |= {each.module for each in inventory.binaries if each.distribution == distribution and each.module}
    if not names:  # a wheel of bare libraries is loaded by the packages that require it
        users = [
            each for each in inventory.distributions if distribution in each.requires and each.name != distribution
        ]
        return {path.partition("/")[0] for each in users for path in each.files if path.endswith("/__init__.py")}
    return {name for name in names if not any(name[:end] in names for end, dot in enumerate(name) if dot == ".")}
