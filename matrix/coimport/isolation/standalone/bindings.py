"""An exercise that reports a module's members, signatures and classes, and where its base classes come from."""

from __future__ import annotations

import json
import sys
import types
from typing import Any


def describe(name: str) -> str:
    found: dict[str, set[str]] = {"members": set(), "signatures": set(), "classes": set(), "base_modules": set()}
    pending: list[Any] = [sys.modules[name]]
    seen = set()
    while pending:
        for key, member in list(vars(pending.pop()).items()):
            found["members"].add(str(key))
            if id(member) in seen:
                continue
            seen.add(id(member))
            if isinstance(member, types.ModuleType):
                if member.__name__.startswith(f"{name}."):
                    pending.append(member)
            elif isinstance(member, type):
                found["classes"].add(member.__name__)
                found["base_modules"].update(str(base.__module__) for base in member.__bases__)
                if str(member.__module__).startswith(name):
                    pending.append(member)
            else:
                found["signatures"].update(signatures_of(member))
    return json.dumps({kind: sorted(names) for kind, names in found.items()})


def signatures_of(member: Any) -> list[str]:
    functions = (member.fget, member.fset) if isinstance(member, property) else (member,)
    signatures = []
    for function in functions:
        text = getattr(getattr(function, "__func__", function), "__doc__", None)
        signatures += [line for line in str(text).splitlines() if ") -> " in line]
    return signatures
