"""Compiles an exercise so that it tells of its own exceptions, on any thread, whatever trace function is set.

Each place where an exception can stop gets a handler that notes it and raises it again, which adds nothing to its
traceback. The nodes come from `compile`, since `ast` would load more into the process.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

ONLY_AST = 0x400
LISTENER = "__coimport__"  # in the exercise's namespace
# It names no global, so functions still pickle by value. It goes on without a listener, or room to call it.
TELL = f"""
try: (lambda: 0).__globals__["{LISTENER}"].{{}}
except (KeyError, AttributeError, TypeError, RecursionError, MemoryError): pass
"""
FUNCTIONS = ("FunctionDef", "AsyncFunctionDef")


def compile_telling(source: str, path: str) -> Any:
    """Return None if the added handlers make it too deep for Python."""
    try:
        tree: Any = compile(source, path, "exec", ONLY_AST, dont_inherit=True)
        rewrite(tree)
        return compile(tree, path, "exec", dont_inherit=True)
    except (SyntaxError, RecursionError):
        return None


def rewrite(node: Any) -> None:
    kind = kind_of(node)
    if kind in ("With", "AsyncWith") and len(node.items) > 1:  # the first may swallow what the second raises
        inner = type(node)(items=node.items[1:], body=node.body)
        place(inner, node)
        node.items, node.body = node.items[:1], [inner]
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = []
        for child in getattr(node, field, ()):
            if field not in ("handlers", "cases") and hands_over_a_call(child):
                block.append(telling("expect()", child))
            rewrite(child)
            block.append(child)
        if block:
            setattr(node, field, block)
    if kind in ("Module", *FUNCTIONS):
        start = length_of_preamble(node.body)
        body = node.body[start:]
        if kind != "Module" and node.name.startswith(("test", "runTest")):
            body.insert(0, telling("enter_test()", node))
        node.body[start:] = watched(body)
    elif kind in ("Try", "TryStar", "With", "AsyncWith"):
        node.body = watched(node.body)
        if getattr(node, "finalbody", None):  # which may return
            node.orelse = watched(node.orelse)
            for handler in node.handlers:
                handler.body = watched(handler.body)


def watched(body: list[Any]) -> list[Any]:
    if not body:
        return []
    wrapper = statement("try: pass\nexcept: raise", body[0])
    wrapper.handlers[0].body.insert(0, telling("note()", body[0]))
    wrapper.body = body
    return [wrapper]


def length_of_preamble(body: list[Any]) -> int:
    """A docstring and imports from `__future__` must stay first."""
    length = 0
    if body and kind_of(body[0]) == "Expr" and isinstance(getattr(body[0].value, "value", None), str):
        length = 1
    while length < len(body) and getattr(body[length], "module", None) == "__future__":
        length += 1
    return length


def hands_over_a_call(node: Any) -> bool:
    """Say whether a simple statement lets `assertRaises` or `pytest.raises` make a call."""
    if hasattr(node, "body") or hasattr(node, "cases"):
        return False
    for inner in walk(node):
        if kind_of(inner) == "Call":
            name = getattr(inner.func, "attr", None) or getattr(inner.func, "id", "")
            if "raises" in name.lower():
                return True
    return False


def telling(call: str, beside: Any) -> Any:
    return statement(TELL.format(call), beside)


def statement(source: str, beside: Any) -> Any:
    tree: Any = compile(source, "<coimport>", "exec", ONLY_AST, dont_inherit=True)
    for node in walk(tree):
        place(node, beside)
    return tree.body[0]


def place(node: Any, beside: Any) -> None:
    for name in node._attributes:
        setattr(node, name, getattr(beside, name))


def walk(node: Any) -> Iterator[Any]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending.extend(node)
        elif hasattr(node, "_fields"):
            yield node
            pending.extend(getattr(node, field, None) for field in node._fields)


def kind_of(node: Any) -> str:
    return type(node).__name__
