"""The config's JSON schema, for editors."""

import dataclasses
import enum
import typing
from collections.abc import Mapping
from typing import Any

from coimport.config.settings import Setting, settings_of
from coimport.model.codec import encode
from coimport.model.config import About, Config


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "coimport.toml, or [tool.coimport] in pyproject.toml",
        **_table(Config),
    }


def _table(kind: Any) -> dict[str, Any]:
    settings = settings_of(kind)
    required = [setting.key for setting in settings if setting.required]
    return {
        "type": "object",
        "additionalProperties": False,
        **({"required": required} if required else {}),
        "properties": {setting.key: _property(setting) for setting in settings},
    }


def _property(setting: Setting) -> dict[str, Any]:
    default = {"default": encode(setting.default)} if setting.has_plain_default else {}
    return {"description": setting.about.text, **_shape(setting.kind, setting.about), **default}


def _shape(kind: Any, about: About) -> dict[str, Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is tuple:
        return {"type": "array", "items": _shape(arguments[0], about), **({"minItems": 1} if about.filled else {})}
    if origin is Mapping:
        values = _shape(arguments[1], about)
        if arguments[0] is str:  # a dotted name without quotes makes nested tables
            return {"type": "object", "additionalProperties": {"anyOf": [values, {"type": "object"}]}}
        return {"type": "object", "propertyNames": _shape(arguments[0], About("")), "additionalProperties": values}
    if dataclasses.is_dataclass(kind):
        return _table(kind)
    if about.choices or issubclass(kind, enum.Enum):
        return {"enum": encode(about.choices or tuple(kind))}
    if kind in (int, float):
        return {"type": "integer" if kind is int else "number", "exclusiveMinimum": 0}
    return {"type": "boolean"} if kind is bool else {"type": "string", "minLength": 1}
