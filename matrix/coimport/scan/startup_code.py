"""What a package's Python code tells about its native side. The code is read, never run."""

import ast
import re
import sys

from coimport.model.binaries import Binary
from coimport.support.syntax import parse_python

MAX_CODE_BYTES = 1 << 20
_MAX_STUB_BYTES = 4096
_DOCSTRING = re.compile(r'""".*?"""|\'\'\'.*?\'\'\'', re.DOTALL)
_STUB_LINE = re.compile(r"#|$|try:|except\b|pass$|.*(?:pkgutil|pkg_resources|extend_path|declare_namespace)")
_DECLARATION = re.compile(r"\b(extend_path|declare_namespace)\s*\(")
_NAMESPACE_TOOLS = sys.stdlib_module_names | {"pkg_resources"}


def is_stub(code: str) -> bool:
    """Whether an `__init__.py` does nothing but make its folder a package or a namespace."""
    if len(code) > _MAX_STUB_BYTES:
        return False
    return all(_STUB_LINE.match(line.strip()) for line in _DOCSTRING.sub("", code).splitlines())


def declares_namespace(code: str) -> bool:
    """Whether an `__init__.py` extends its `__path__`, as pkgutil and pkg_resources do, and offers nothing itself."""
    if len(code) > _MAX_STUB_BYTES or not _DECLARATION.search(code):
        return False
    try:
        tree = parse_python(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return not any(map(_offers_something, ast.walk(tree)))


def _offers_something(node: ast.AST) -> bool:
    """Names such as `__version__` only describe the namespace."""
    if isinstance(node, ast.Import):
        return any(alias.name.partition(".")[0] not in _NAMESPACE_TOOLS for alias in node.names)
    if isinstance(node, ast.ImportFrom):
        if not node.level and (node.module or "").partition(".")[0] in _NAMESPACE_TOOLS:
            return False
        return any(not (alias.asname or alias.name).startswith("__") for alias in node.names)
    if isinstance(node, ast.Name):
        return isinstance(node.ctx, ast.Store) and not node.id.startswith("_")
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)


def loads_globally(code: str, binary: Binary) -> bool:
    """Whether `code`, which mentions RTLD_GLOBAL, seems to apply it to `binary`."""
    if binary.module and "setdlopenflags" in code:
        return True
    return "CDLL" in code and ("*.so" in code or f"{binary.name.partition('.')[0]}." in code)
