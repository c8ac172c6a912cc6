"""The config model's fields, seen as settings."""

import dataclasses
import types
import typing
from dataclasses import dataclass
from typing import Any

from coimport.model.config import About


@dataclass(frozen=True)
class Setting:
    key: str
    kind: Any  # without `| None`, which TOML cannot spell
    about: About
    default: object

    @property
    def attribute(self) -> str:
        return self.key.replace("-", "_")

    @property
    def required(self) -> bool:
        return self.default is dataclasses.MISSING

    @property
    def has_plain_default(self) -> bool:
        """One that is worth showing, and that TOML can spell."""
        return not (self.required or dataclasses.is_dataclass(self.default) or self.default in (None, (), {}))


def settings_of(table: Any) -> list[Setting]:
    hints = typing.get_type_hints(table, include_extras=True)
    settings = []
    for field in dataclasses.fields(table):
        kind, about = typing.get_args(hints[field.name])
        if typing.get_origin(kind) in (types.UnionType, typing.Union):
            kind = typing.get_args(kind)[0]
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        settings.append(Setting(field.name.replace("_", "-"), kind, about, default))
    return settings
