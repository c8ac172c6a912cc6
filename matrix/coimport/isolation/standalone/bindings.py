"""An exercise that reports a module's signatures, its classes, and the modules that its base classes come from."""

from __future__ import annotations

import json
import sys
import types
from typing import Any


def describe(name: str) -> str:
    signatures: set[str] = set()
    base_modules: set[str] = set()
    pending: list[Any] = [sys.modules[name]]
    classes, seen = set(), set()
    while pending:
        for member in list(vars(pending.pop()).values()):
            if id(member) in seen:
                continue
            seen.add(id(member))
            if isinstance(member, types.ModuleType):
                pending += [member] if member.__name__.startswith(f"{name}.") else []
            elif isinstance(member, type):
                classes.add(member.__name__)
                base_modules.update(str(base.__module__) for base in member.__bases__)
                pending += [member] if str(member.__module__).startswith(name) else []
            else:
                functions = (member.fget, member.fset) if isinstance(member, property) else (member,)
                for function in filter(None, functions):
                    text = getattr(getattr(function, "__func__", function), "__doc__", None)
                    signatures.update(line for line in str(text).splitlines() if ") -> " in line)
    return json.dumps({"signatures": list(signatures), "classes": list(classes), "base_modules": list(base_modules)})
