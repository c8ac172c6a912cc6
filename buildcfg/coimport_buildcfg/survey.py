"""Reads from unoptimised object files which C++ types each module binds, and which it takes or returns.

A finished binary cannot tell: a module that binds a type, one that converts it and one that only constructs it all
hold the same type name. Before inlining, the names of the binding library's template instances say which is which.
"""

from __future__ import annotations

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from coimport_buildcfg.demangle import demangle
from coimport_buildcfg.targets import SURVEY_LABEL

SURVEY_MEMBER = "coimport-survey.json"

_LABEL = re.compile(SURVEY_LABEL.encode() + rb"([^;\0]*);")
_SYMBOL = re.compile(rb"_Z[NT]\w+|\?[\w?@$<>]{12,}")
_TEMPLATES = (
    "class_|enum_|native_enum|type_caster_base|type_caster_enum_type|type_caster|isinstance|implicitly_convertible|"
    "type::of|exception|register_local_exception"
)
_WANTED = re.compile(rf"^_ZTS|^\?\?_R0|{_TEMPLATES}|register_exception_translator|pybind114type2of|\?\$of@")
_INSTANCE = re.compile(rf"\b(pybind11|nanobind)::(?:detail::)?({_TEMPLATES})<")
_TYPE_NAME = re.compile(r"typeinfo name for (.*)|(.*?) ?`RTTI Type Descriptor'")


def attach_survey(wheel: Path, folders: Iterable[Path]) -> None:
    """The wheel is never released, and is the one file that comes back from every builder."""
    symbols: dict[str, set[str]] = defaultdict(set)
    for file in (path for folder in folders for pattern in ("*.o", "*.obj") for path in folder.rglob(pattern)):
        data = file.read_bytes() if file.is_file() else b""
        if label := _LABEL.search(data):
            names = (symbol.decode() for symbol in _SYMBOL.findall(data))
            symbols[label[1].decode()].update(filter(_WANTED.search, names))
    facts = {label: read_facts(demangle(sorted(names))) for label, names in symbols.items()}
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr(SURVEY_MEMBER, json.dumps(facts))


def read_facts(symbols: Iterable[str]) -> dict[str, list[str]]:
    """From demangled symbols: the types under each of `_roles`' names, and `knows` for all with run-time type data."""
    facts: dict[str, set[str]] = defaultdict(set)
    translates_by_hand = False
    for symbol in symbols:
        symbol = re.sub(r"\b(?:class|struct|enum|union) | (?=>)|(?<=,) ", "", symbol)
        translates_by_hand |= "::register_exception_translator" in symbol
        if (named := _TYPE_NAME.fullmatch(symbol)) and not re.search(r"^(typeinfo name for )?std::|\(", symbol):
            facts["knows"].add(named[1] or named[2])
        for instance in _INSTANCE.finditer(symbol):
            arguments, rest = _template_arguments(symbol, instance.end())
            for role, name in _roles(instance[1], instance[2], arguments, rest):
                facts[role].add(name)
    if translates_by_hand:
        facts["translates"] |= {name for name in facts["knows"] if re.search("error|exception", name, re.IGNORECASE)}
    facts["translates"] -= facts.pop("keeps-local", set())
    return {role: sorted(name for name in names if _can_be_shared(name)) for role, names in facts.items()}


def _roles(library: str, template: str, arguments: list[str], rest: str) -> Iterator[tuple[str, str]]:
    first = arguments[0]
    if template == "class_":
        # A `class_` can also be a mere handle to a class that another module made.
        if rest.startswith("::init_instance" if library == "pybind11" else "::class_<"):
            yield "binds", first
            yield from (("extends", option) for option in arguments[1:])
        elif rest.startswith("::class_<") and "pybind11::module_local" in rest:
            yield "binds-locally", first
    elif template in ("enum_", "native_enum"):
        yield "binds", first
    elif template == "exception":
        yield "translates", first
    elif template == "register_local_exception":
        yield "keeps-local", first
    elif template == "type_caster":  # nanobind converts enums without its base caster
        if library == "nanobind":
            yield "mentions", first
    else:
        yield from (("uses", argument) for argument in arguments if argument != "0")
        if rest.startswith(("::type_caster_base", "::from_python", "::load")):
            yield "takes", first


def _template_arguments(symbol: str, start: int) -> tuple[list[str], str]:
    arguments, depth = [], 0
    for position in range(start, len(symbol)):
        character = symbol[position]
        if depth == 0 and character in ",>":
            arguments.append(re.sub(r" const$", "", symbol[start:position].strip()))
            start = position + 1
            if character == ">":
                break
        depth += (character in "<(") - (character in ">)")
    return arguments or [""], symbol[start:]


def _can_be_shared(name: str) -> bool:
    own = name.startswith(("pybind11::", "nanobind::", "__"))
    return bool(name) and not own and "anonymous namespace" not in name and "lambda" not in name
