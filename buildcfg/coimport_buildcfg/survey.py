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
    "type::of"
)
_WANTED = re.compile(rf"{_TEMPLATES}|exception|_shared_data|pybind114type2of|\?\$of@")
_INSTANCE = re.compile(rf"\b(pybind11|nanobind)::(?:detail::)?({_TEMPLATES})<")
# State that every module with the same id is given. Which of them depend on it, no symbol tells.
_REGISTERED = {
    "exception translators": re.compile(r"\b(pybind11|nanobind)::register_exception_translator|\bnanobind::exception<"),
    "shared data": re.compile(r"\bpybind11::(set_shared_data|get_or_create_shared_data<(?!pybind11::))"),
}


def attach_survey(wheel: Path, folders: Iterable[Path]) -> None:
    """Add the facts to the wheel, which is never released, and is the one file that comes back from every builder."""
    symbols: dict[str, set[str]] = defaultdict(set)
    for file in _object_files(folders):
        data = file.read_bytes()
        if label := _LABEL.search(data):
            names = map(bytes.decode, _SYMBOL.findall(data))
            symbols[label[1].decode()].update(filter(_WANTED.search, names))
    facts = {label: read_facts(demangle(sorted(names))) for label, names in symbols.items()}
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr(SURVEY_MEMBER, json.dumps(facts))


def _object_files(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        for pattern in ("*.o", "*.obj"):
            yield from filter(Path.is_file, folder.rglob(pattern))


def read_facts(symbols: Iterable[str]) -> dict[str, list[str]]:
    """Sort the types in demangled symbols under the names of `_roles`. `registers` lists what else is shared."""
    facts: dict[str, set[str]] = defaultdict(set)
    for symbol in symbols:
        symbol = re.sub(r"\b(?:class|struct|enum|union) | (?=>)|(?<=,) ", "", symbol)
        for state, pattern in _REGISTERED.items():
            if pattern.search(symbol):
                facts["registers"].add(state)
        for instance in _INSTANCE.finditer(symbol):
            arguments, rest = _template_arguments(symbol, instance.end())
            for role, name in _roles(instance[1], instance[2], arguments, rest):
                facts[role].add(name)
    return {role: sorted(filter(_can_be_shared, names)) for role, names in facts.items()}


def _roles(library: str, template: str, arguments: list[str], rest: str) -> Iterator[tuple[str, str]]:
    """Tell from one template instance what the module does with which type."""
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
    elif template == "type_caster":  # nanobind converts enums without its base caster
        if library == "nanobind":
            yield "mentions", first
    else:
        yield from (("uses", argument) for argument in arguments if argument != "0")
        if rest.startswith(("::type_caster_base", "::from_python", "::load")):
            yield "takes", first


def _template_arguments(symbol: str, start: int) -> tuple[list[str], str]:
    """Split the argument list that begins at `start`, and also give what follows it."""
    arguments, depth = [], 0
    for position in range(start, len(symbol)):
        character = symbol[position]
        if depth == 0 and character in ",>":
            arguments.append(re.sub(r" const$", "", symbol[start:position].strip()))
            start = position + 1
            if character == ">":
                break
        if character in "<(":
            depth += 1
        elif character in ">)":
            depth -= 1
    return arguments or [""], symbol[start:]


def _can_be_shared(name: str) -> bool:
    own = name.startswith(("pybind11::", "nanobind::", "__"))
    return bool(name) and not own and "anonymous namespace" not in name and "lambda" not in name
