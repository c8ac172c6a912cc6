"""Lists what a native module's classes and submodules hold. It reads only `__dict__`s, so no package's code runs."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MOST_ENTRIES = 20000  # for each native module
MODULE: Any = type(sys)
FUNCTION: Any = type(lambda: None)
NATIVE_PROPERTIES = (type(vars(type)["__name__"]), type(vars(slice)["start"]))
IMMUTABLE_TYPE, HEAP_TYPE = 1 << 8, 1 << 9


def members_in(module: Any) -> dict[str, tuple[str, str]]:
    """Map the dotted name of each class and submodule to the names that it defines, and to the others that it has.

    The module itself is under "". What is listed is listed whole, so a name that is absent is really missing.
    """
    return Walk(module).run() if is_module(module) else {}


class Walk:
    def __init__(self, module: Any) -> None:
        self.name = text_of(namespace_of(module).get("__name__"))
        self.pending: list[tuple[str, Any]] = [("", module)]
        self.aliases: list[tuple[str, Any]] = []  # further names of those, which get the room that is left
        self.holders = {"": module}
        self.queued = {id(module)}
        self.own_namespaces = {id(namespace_of(module))}
        self.registered: dict[str, Any] = {}  # its submodules in sys.modules, by their paths
        for name, value in sys.modules.copy().items():
            if text_of(name).startswith(f"{self.name}.") and is_module(value) and self.is_own_submodule(value):
                self.registered[name[len(self.name) + 1 :]] = value

    def run(self) -> dict[str, tuple[str, str]]:
        members, room = {}, MOST_ENTRIES
        for path, holder in self.in_turn():
            namespaces = [namespace_of(base) for base in bases_of(holder)]
            namespaces.append(self.from_metaclass(holder))
            size = 1 + sum(map(len, namespaces))
            if size > room:
                continue
            room -= size
            defined = self.defined_in(holder, path) if is_module(holder) or self.is_own_class(holder) else []
            nearest: dict[Any, Any] = {}
            for namespace in reversed(namespaces):
                nearest.update(namespace)
            present = {name for name, value in nearest.items() if is_compared(name) and unwrapped(value) is not None}
            if not path:
                present.update(map(self.key_of, self.registered))
                defined += self.only_registered()
            members[path] = " ".join(defined), " ".join(sorted(present.difference(defined)))
        return members

    def in_turn(self) -> Iterator[tuple[str, Any]]:
        """The lists grow meanwhile, so the outermost come first."""
        yield from self.pending
        yield from self.aliases

    def only_registered(self) -> list[str]:
        """List and queue the submodules that an import finds in sys.modules, though no attribute leads to them."""
        keys = []
        for path, module in self.registered.items():
            holder = self.holders[""]
            for name in path.split("."):
                holder = namespace_of(holder).get(name) if is_module(holder) else None
            if holder is None and " " not in path:
                self.own_namespaces.add(id(namespace_of(module)))
                self.queue(path, module)
                keys.append(self.key_of(path))
        return keys

    def key_of(self, path: str) -> str:
        return f"sys.modules['{self.name}.{path}']"

    def from_metaclass(self, holder: Any) -> dict[str, Any]:
        """Without special names: a binding library shares its metaclass, and the first module to load makes it."""
        attributes = {}
        for base in [] if is_module(holder) else reversed(bases_of(type(holder))):
            if base is not type and (is_immutable(base) or self.is_own_class(base)):
                for name, value in list(namespace_of(base).items()):
                    if not is_special(text_of(name)):
                        attributes[name] = value
        return attributes

    def attributes_of(self, holder: Any) -> dict[Any, Any]:
        """With what it inherits, but not from a class of another module that anyone can add to."""
        attributes: dict[Any, Any] = self.from_metaclass(holder)
        for base in reversed(bases_of(holder)):
            if base is not holder and (is_immutable(base) or self.is_own_class(base)):
                attributes.update(namespace_of(base))
        for name in vars(object):  # it has these whatever its bases are
            attributes.pop(name, None)
        attributes.update(namespace_of(holder))
        return attributes

    def defined_in(self, holder: Any, path: str) -> list[str]:
        """List its functions, properties, classes and submodules, and queue the last two."""
        defined = []
        for name, value in self.attributes_of(holder).items():
            if not is_compared(name):
                continue
            inner = f"{path}.{name}" if path else name
            if is_module(value):
                if not self.is_own_submodule(value):
                    continue
                self.own_namespaces.add(id(namespace_of(value)))
                self.queue(inner, value)
            elif issubclass(type(value), type):
                if not is_special(name):
                    self.queue(inner, value)
            elif issubclass(type(value), NATIVE_PROPERTIES):
                if is_special(name):  # such as `__dict__`, which tells of the layout
                    continue
            elif not self.is_own_function(value):
                continue
            defined.append(name)
        return defined

    def queue(self, path: str, holder: Any) -> None:
        outer = path
        while outer:
            outer = outer.rpartition(".")[0]
            if self.holders.get(outer) is holder:  # it holds itself
                return
        self.holders[path] = holder
        (self.aliases if id(holder) in self.queued else self.pending).append((path, holder))
        self.queued.add(id(holder))

    def is_own_function(self, value: Any) -> bool:
        value = unwrapped(value)
        if type(value) is FUNCTION:  # Python code may add one at any time
            return id(value.__globals__) in self.own_namespaces
        return callable(value)

    def is_own_submodule(self, module: Any) -> bool:
        namespace = namespace_of(module)
        name = text_of(namespace.get("__name__"))
        was_imported = namespace.get("__spec__") is not None or name == "__main__"
        parent, _, leaf = name.rpartition(".")
        return not was_imported and not self.is_borrowed(module, parent, leaf)

    def is_own_class(self, cls: Any) -> bool:
        try:
            home = text_of(vars(type)["__module__"].__get__(cls))
        except AttributeError:
            return True
        return not self.is_borrowed(cls, home, vars(type)["__name__"].__get__(cls))

    def is_borrowed(self, value: Any, home: str, name: str) -> bool:
        """Say whether another module made it. What that holds by now depends on all that has run before."""
        module = sys.modules.get(home)
        if not is_module(module) or self.name.startswith(f"{home}."):
            return False
        namespace = namespace_of(module)
        return id(namespace) not in self.own_namespaces and namespace.get(name) is value


def unwrapped(value: Any) -> Any:
    """Return the function inside a static method, a class method or a property."""
    if type(value) is staticmethod or type(value) is classmethod:
        return value.__func__
    return vars(property)["fget"].__get__(value) if issubclass(type(value), property) else value


def is_module(value: Any) -> bool:
    return issubclass(type(value), MODULE)  # isinstance would ask a proxy for its `__class__`


def is_immutable(cls: Any) -> bool:
    flags = vars(type)["__flags__"].__get__(cls)
    return bool(flags & IMMUTABLE_TYPE or not flags & HEAP_TYPE)


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_compared(name: Any) -> bool:
    if type(name) is not str or " " in name:
        return False
    if name.startswith("__"):
        return True
    # Binding libraries and `enum` keep their books under names like `_this_`, which depend on who made a class first.
    return not (name.startswith("_") and name.endswith("_"))


def namespace_of(holder: Any) -> Any:
    """Go round a metaclass or a lazy module, which could act on the lookup."""
    namespace = vars(MODULE if is_module(holder) else type)["__dict__"].__get__(holder)
    return {} if namespace is None else namespace


def bases_of(holder: Any) -> list[Any]:
    """List it, and the classes that it inherits from. All have what `object` has."""
    if is_module(holder):
        return [holder]
    return [base for base in vars(type)["__mro__"].__get__(holder) or () if base is not object]


def text_of(value: Any) -> str:
    return value if type(value) is str else ""
