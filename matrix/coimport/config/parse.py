"""Turns a TOML table into the model, collecting every wrong key and type."""

import dataclasses
import difflib
import enum
import math
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from coimport.config.settings import settings_of
from coimport.model.config import About, Config

_FEW_CHOICES = 8


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence to put after "unknown WORD."."""
    names = list(dict.fromkeys(map(str, known)))
    if close := difflib.get_close_matches(word.lower()[:100], names, n=1):
        return f" Did you mean {close[0]!r}?"
    return f" Choose from {', '.join(names)}." if 0 < len(names) <= _FEW_CHOICES else ""


def parse_config(table: Mapping[str, object]) -> tuple[Config, list[str]]:
    """What is wrong is left out of the config, so that the rest can still be checked."""
    parser = _Parser()
    return parser.table(Config, table, ""), parser.problems


class _Parser:
    """Each method gives None for a wrong value, having noted why."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    def table(self, kind: Any, table: Mapping[str, object], prefix: str) -> Any:
        settings = {setting.key: setting for setting in settings_of(kind)}
        found = {}
        for key, value in table.items():
            if key not in settings:
                self.problems.append(f"{prefix}{key}: unknown key.{_key_suggestion(key, settings)}")
            elif (parsed := self.value(settings[key].kind, settings[key].about, value, prefix + key)) is not None:
                found[settings[key].attribute] = parsed
        lacking = [each.key for each in settings.values() if each.required and each.attribute not in found]
        self.problems += [f"{prefix}{key}: this key is required." for key in lacking if key not in table]
        return None if lacking else kind(**found)

    def value(self, kind: Any, about: About, value: object, where: str) -> object:
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin is tuple:
            return self._list(arguments[0], about, value, where)
        if origin is Mapping or dataclasses.is_dataclass(kind):
            if not isinstance(value, dict):
                return self._refuse(where, "a table", value)
            if origin is Mapping:
                return self._mapping(arguments[0], arguments[1], about, value, where)
            return self.table(kind, value, f"{where}.")
        if issubclass(kind, str):
            return self._text(kind, about, value, where)
        if kind is bool:
            return value if isinstance(value, bool) else self._refuse(where, "true or false", value)
        if isinstance(value, kind | int) and not isinstance(value, bool) and 0 < value < 2**31:
            return kind(value)
        return self._refuse(where, "a whole number above 0" if kind is int else "a number above 0", value)

    def _list(self, kind: Any, about: About, value: object, where: str) -> object:
        if not isinstance(value, list):
            advice = " Head each one with double brackets, [[...]]." if isinstance(value, dict) else ""
            return self._refuse(where, "a list", value, " Put it in brackets." if isinstance(value, str) else advice)
        if about.filled and not value:
            self.problems.append(f"{where}: the list is empty. Add an entry, or remove the key.")
            return None
        items = [self.value(kind, about, item, f"{where}[{index}]") for index, item in enumerate(value)]
        return tuple(item for item in items if item is not None)

    def _mapping(self, key_kind: Any, kind: Any, about: About, table: dict[str, object], where: str) -> object:
        entries = _flattened(table) if key_kind is str else table.items()
        pairs = [
            (self._text(key_kind, About(""), key, where), self.value(kind, about, value, f"{where}.{key}"))
            for key, value in entries
        ]
        return {key: value for key, value in pairs if key is not None and value is not None}

    def _text(self, kind: Any, about: About, value: object, where: str) -> object:
        if not isinstance(value, str):
            is_number = isinstance(value, float) and math.isfinite(value)
            return self._refuse(where, "a string", value, " Put it in quotes." if is_number else "")
        if not value.strip() or "\0" in value:
            return self._refuse(where, "some text", value)
        choices = about.choices or (tuple(kind) if issubclass(kind, enum.Enum) else ())
        if choices and value not in choices:
            self.problems.append(f"{where}: unknown value {value!r}.{suggestion(value, choices)}")
            return None
        return kind(value)

    def _refuse(self, where: str, expected: str, value: object, advice: str = "") -> object:
        shown = {dict: "a table", list: "a list", bool: str(value).lower()}.get(type(value), f"{value!r:.60}")
        self.problems.append(f"{where}: expected {expected}, not {shown}.{advice}")
        return None


def _flattened(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """`pkg._core = "x"` without quotes is a nested table to TOML, and a dotted name to its author."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _key_suggestion(key: str, siblings: Mapping[str, object]) -> str:
    top = settings_of(Config)
    if any(setting.key == key for setting in top):
        return " It is a top-level key: move it above the sub-tables."
    for setting in top:
        if dataclasses.is_dataclass(setting.kind) and any(each.key == key for each in settings_of(setting.kind)):
            return f" It belongs in the {setting.key!r} table."
    return suggestion(key, siblings)
