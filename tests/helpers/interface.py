"""Everything that a user's script can rely on, as one line each."""

import dataclasses
import enum
import inspect
import typing

from coimport import api, nox
from coimport.cli import build_parser
from coimport.config.schema import json_schema
from coimport.model.plans import Plan
from coimport.model.results import Result
from coimport.support.rule_names import rule_names


def public_names():
    names = {f"rule {name}" for name in rule_names()}
    for command, parser in build_parser()._subparsers._group_actions[0].choices.items():
        for action in parser._actions:
            for flag in action.option_strings:
                names |= {f"flag {command} {flag}", *(f"flag {command} {flag} {each}" for each in action.choices or ())}
    for function in (api.check, api.scan, nox.add_sessions):
        names |= {f"argument {function.__name__} {name}" for name in inspect.signature(function).parameters}
    return names | {*_config_keys(json_schema(), "config"), *_json_keys(Result), *_json_keys(Plan)}


def _config_keys(shape, where):
    yield from (f"{where} = {value}" for value in shape.get("enum", ()))
    for key, inner in shape.get("properties", {}).items():
        yield f"{where} {key}"
        yield from _config_keys(inner, f"{where} {key}")
    for inner in (shape.get(key) for key in ("items", "additionalProperties")):
        yield from _config_keys(inner, where) if isinstance(inner, dict) else ()


def _json_keys(kind):
    for inner in typing.get_args(kind):
        yield from _json_keys(inner)
    if isinstance(kind, enum.EnumType):
        yield from (f"json {kind.__name__} = {member.value}" for member in kind)
    elif dataclasses.is_dataclass(kind):
        for name, inner in typing.get_type_hints(kind).items():
            yield f"json {kind.__name__} {name}"
            yield from _json_keys(inner)
