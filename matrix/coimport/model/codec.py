"""Dataclasses to JSON values and back, checking every type on the way in."""

import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")

# For a field that joined the config or the plan after a release. Left out at its default, it keeps old digests right.
ADDED = {"added": True}


class DecodeError(ValueError):
    """A JSON value does not have the shape of the class asked for."""


def encode(value: object) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {encode(key): encode(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        saved = (field.name for field in dataclasses.fields(value) if _is_saved(field, value))
        return {name: encode(getattr(value, name)) for name in saved}
    return value


def _is_saved(field: "dataclasses.Field[object]", owner: object) -> bool:
    if field.metadata.get("added"):
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        return bool(getattr(owner, field.name) != default)
    return bool(field.metadata.get("saved", True))


def decode(kind: type[T], value: object) -> T:
    """Unknown keys are ignored, so that files from a later release still open."""
    return cast(T, _decode(kind, value, "$"))


def _decode(kind: Any, value: object, where: str) -> object:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _decode(arguments[0], value, where)
    if origin is tuple and isinstance(value, list):
        return tuple(_decode(arguments[0], item, f"{where}[{index}]") for index, item in enumerate(value))
    if origin is Mapping and isinstance(value, dict):
        return {_decode(arguments[0], k, where): _decode(arguments[1], v, f"{where}.{k}") for k, v in value.items()}
    if origin is None:
        if dataclasses.is_dataclass(kind) and isinstance(value, dict):
            return _decode_fields(kind, value, where)
        if issubclass(kind, enum.Enum) and value in [member.value for member in kind]:
            return kind(value)
        if type(value) is kind or (kind is float and type(value) is int):
            return value
    raise DecodeError(f"{where} has an unexpected value: {value!r:.60}")


def _decode_fields(kind: Any, value: dict[str, object], where: str) -> object:
    found = {}
    for field in dataclasses.fields(kind):
        if not field.init:
            continue
        if field.name in value:
            found[field.name] = _decode(_hints(kind)[field.name], value[field.name], f"{where}.{field.name}")
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise DecodeError(f"{where} lacks {field.name!r}")
    return kind(**found)


_hints = functools.cache(typing.get_type_hints)
