"""Turns a TOML table into a model of settings, collecting every wrong key and type."""

import dataclasses
import difflib
import enum
import math
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from coimport.config.settings import settings_of
from coimport.errors import UsageError
from coimport.model.config import About
from coimport.support.words import count

T = TypeVar("T")


def suggestion(word: str, known: Iterable[str]) -> str:
    """The rest of a sentence that starts "unknown WORD"."""
    names = list(dict.fromkeys(map(str, known)))
    if close := difflib.get_close_matches(word.lower()[:100], names, n=1):
        return f"; did you mean {close[0]!r}?"
    return f"; use one of {', '.join(names)}." if names else "."


def parse_table(kind: type[T], table: Mapping[str, object]) -> tuple[T, list[str]]:
    """What is wrong is left out, so that the rest can still be checked. Every key of `kind` must have a default."""
    parser = _Parser(kind)
    return parser.table(kind, table, ""), parser.problems


def problems_error(file: str, problems: Sequence[str]) -> UsageError:
    listed = "".join(f"\n  {problem}" for problem in problems)
    return UsageError(f"{file} has {count(len(problems), 'problem')}:{listed}", "Fix the file, and run again.")


class _Parser:
    """Each method gives None for a wrong value, having noted why."""

    def __init__(self, top: type) -> None:
        self.top = settings_of(top)
        self.problems: list[str] = []

    def table(self, kind: Any, table: Mapping[str, object], prefix: str) -> Any:
        settings = {setting.key: setting for setting in settings_of(kind)}
        found = {}
        for key, value in table.items():
            if key not in settings:
                self.problems.append(f"{prefix}{key}: unknown key{self._key_advice(key, settings)}")
            elif (parsed := self.value(settings[key].kind, settings[key].about, value, prefix + key)) is not None:
                found[settings[key].attribute] = parsed
        lacking = [each.key for each in settings.values() if each.required and each.attribute not in found]
        self.problems += [f"{prefix}{key} is missing." for key in lacking if key not in table]
        return None if lacking else kind(**found)

    def value(self, kind: Any, about: About, value: object, where: str) -> object:
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin is tuple:
            listed = [value] if about.or_one and not isinstance(value, list) else value
            return self._list(arguments[0], about, listed, where)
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
        entries = _flattened(table) if key_kind is str and not dataclasses.is_dataclass(kind) else table.items()
        pairs = [
            (self._text(key_kind, About(""), key, where), self.value(kind, about, value, f"{where}.{key}"))
            for key, value in entries
        ]
        return {key: value for key, value in pairs if key is not None and value is not None}

    def _text(self, kind: Any, about: About, value: object, where: str) -> object:
        choices = about.choices or (tuple(kind) if issubclass(kind, enum.Enum) else ())
        if not isinstance(value, str):
            advice = " Put it in quotes." if isinstance(value, float) and math.isfinite(value) else ""
            return self._refuse(where, f"one of {', '.join(choices)}" if choices else "a string", value, advice)
        if not value.strip() or "\0" in value:
            return self._refuse(where, "some text", value)
        if choices and value not in choices:
            self.problems.append(f"{where}: unknown value {value!r}{suggestion(value, choices)}")
            return None
        return kind(value)

    def _refuse(self, where: str, expected: str, value: object, advice: str = "") -> object:
        shown = {dict: "a table", list: "a list", bool: str(value).lower()}.get(type(value), f"{value!r:.60}")
        self.problems.append(f"{where} must be {expected}, not {shown}.{advice}")
        return None

    def _key_advice(self, key: str, siblings: Iterable[str]) -> str:
        if any(setting.key == key for setting in self.top):
            return ". It is a top-level key: move it above the sub-tables."
        for setting in self.top:
            if dataclasses.is_dataclass(setting.kind) and any(each.key == key for each in settings_of(setting.kind)):
                return f". It belongs in the {setting.key!r} table."
        return suggestion(key, siblings)


def _flattened(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """`pkg._core = "x"` without quotes is a nested table to TOML, and a dotted name to its author."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
