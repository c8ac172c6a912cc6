"""What a wheel's Python code imports and opens. The code is parsed, never run."""

import ast
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from coimport.scan.paths import module_at
from coimport.support.syntax import parse_python

_OPENS_LIBRARIES = re.compile(rb"CDLL|WinDLL|PyDLL|[cn]dll\.|LoadLibrary|load_library|dlopen")
_LISTS_FILES = re.compile(rb"glob\(|listdir\(|iterdir\(|scandir\(|walk\(")


class Import(NamedTuple):
    name: str  # absolute. `from a import b` gives both a and a.b, since b may be a module
    is_certain: bool  # it runs whenever its file does, and a failure is not caught
    is_caught: bool  # the code carries on if it fails


class PythonCode:
    """The files are read at the first question, which a healthy wheel seldom raises."""

    def __init__(self, read_sources: Callable[[], Mapping[str, bytes]]) -> None:
        self._read_sources = read_sources
        self._imports: dict[str, list[Import]] = {}

    @functools.cached_property
    def sources(self) -> Mapping[str, bytes]:
        return self._read_sources()

    @functools.cached_property
    def modules(self) -> dict[str, str]:
        """Map each Python module to its file."""
        return {module_at(path): path for path in self.sources}

    @functools.cached_property
    def always_imported(self) -> set[str]:
        """Find the names that importing a top-level package cannot do without."""
        waiting = [module for module in self.modules if "." not in module]
        found = set(waiting)
        while waiting:
            path = self.modules.get(waiting.pop())
            for name, is_certain, _ in self.imports_in(path) if path else ():
                if is_certain and name not in found:
                    found.add(name)
                    waiting.append(name)
        return found

    def imports_of(self, module: str) -> list[Import]:
        leaf = module.rpartition(".")[2].encode()
        found: list[Import] = []
        for path, source in self.sources.items():
            if leaf in source:
                found += [statement for statement in self.imports_in(path) if statement.name == module]
        return found

    def mentions(self, module: str) -> bool:
        leaf = module.rpartition(".")[2].encode()
        return any(leaf in source for source in self.sources.values())

    def does_without(self, module: str) -> bool:
        """Say whether the package has a plan for when `module` cannot be imported."""
        return any(statement.is_caught for statement in self.imports_of(module)) and module not in self.always_imported

    def opens(self, file_name: str) -> bool:
        """Say whether code that opens libraries names this one."""
        stem = file_name.partition(".")[0].removeprefix("lib").encode()
        named = re.compile(rb"""["'/](?:lib)?%s["'.]""" % re.escape(stem), re.IGNORECASE)
        return any(named.search(source) for source in self._openers)

    def may_open(self, file_name: str) -> bool:
        """Like `opens`, but also true where the code opens whatever it finds in a folder."""
        return self.opens(file_name) or any(_LISTS_FILES.search(source) for source in self._openers)

    @functools.cached_property
    def _openers(self) -> list[bytes]:
        return [source for source in self.sources.values() if _OPENS_LIBRARIES.search(source)]

    def imports_in(self, path: str) -> list[Import]:
        if path not in self._imports:
            self._imports[path] = parse_imports(self.sources[path], path)
        return self._imports[path]


def parse_imports(source: bytes, path: str) -> list[Import]:
    """List the imports of the file at `path`. A file that this Python cannot parse has none."""
    try:
        tree = parse_python(source)
        return list(_imports_under(tree, path.split("/")[:-1], is_certain=True, is_caught=False))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _imports_under(node: ast.AST, package: list[str], *, is_certain: bool, is_caught: bool) -> Iterator[Import]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        for name in _names(node, package):
            yield Import(name, is_certain, is_caught)
        return
    guarded = _guarded_statements(node)
    always_runs = isinstance(node, ast.Module | ast.Try | ast.With | ast.ClassDef)
    for child in ast.iter_child_nodes(node):
        if child in guarded:
            yield from _imports_under(child, package, is_certain=False, is_caught=True)
        elif not isinstance(child, ast.expr):
            runs = is_certain and always_runs and not guarded
            yield from _imports_under(child, package, is_certain=runs, is_caught=is_caught)


def _guarded_statements(node: ast.AST) -> list[ast.stmt]:
    """Give the body of a `try` or a `with suppress(...)` that swallows errors."""
    if isinstance(node, ast.Try) and any(not isinstance(handler.body[-1], ast.Raise) for handler in node.handlers):
        return node.body
    if isinstance(node, ast.With) and "suppress(" in ast.unparse(node.items[0]):
        return node.body
    return []


def _names(node: ast.Import | ast.ImportFrom, package: list[str]) -> Iterator[str]:
    if isinstance(node, ast.Import):
        dotted = [alias.name.split(".") for alias in node.names]
    else:
        base = package[: len(package) - node.level + 1] if node.level else []
        base = base + (node.module.split(".") if node.module else [])
        dotted = [[*base, alias.name] for alias in node.names]
    for parts in dotted:
        for length in range(1, len(parts) + 1):
            yield ".".join(parts[:length])
