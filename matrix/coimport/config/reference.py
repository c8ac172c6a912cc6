"""The tables of keys on the config's reference page.

`nox -s docs` brings the page and the JSON schema up to date.
"""

import dataclasses
import enum
import json
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from coimport.config.schema import json_schema
from coimport.config.settings import Setting, settings_of
from coimport.model.codec import encode
from coimport.model.config import About, Config
from coimport.support.files import read_text

MARK = "<!-- What follows is made from model/config.py by `nox -s docs`. -->"


def current_files(folder: Path) -> dict[Path, str]:
    introduction = read_text(folder / "config.md").partition(MARK)[0]
    return {
        folder / "config.md": introduction + "\n".join([MARK, *_sections()]) + "\n",
        folder / "coimport.schema.json": json.dumps(json_schema(), indent=2) + "\n",
    }


def _sections() -> Iterator[str]:
    settings = settings_of(Config)
    yield from ("", "## `[tool.coimport]`", "", *_rows([each for each in settings if not _table_in(each)]))
    for setting in settings:
        if table := _table_in(setting):
            heading = f"[tool.coimport.{setting.key}]" if table is setting.kind else f"[[tool.coimport.{setting.key}]]"
            yield from ("", f"## `{heading}`", "", setting.about.text, "", *_rows(settings_of(table)))


def _table_in(setting: Setting) -> Any:
    return next(filter(dataclasses.is_dataclass, (setting.kind, *typing.get_args(setting.kind))), None)


def _rows(settings: list[Setting]) -> Iterator[str]:
    yield from ("| Key | Type | Default | Meaning |", "|---|---|---|---|")
    for setting in settings:
        plain = f"`{json.dumps(encode(setting.default))}`" if setting.has_plain_default else ""
        default = "required" if setting.required else setting.about.default or plain
        yield f"| `{setting.key}` | {_type_words(setting.kind, setting.about)} | {default} | {setting.about.text} |"


def _type_words(kind: Any, about: About) -> str:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is tuple:
        return f"list of {_type_words(arguments[0], about)}"
    if origin is Mapping:
        key = "name" if arguments[0] is str else arguments[0].__name__.lower()
        return f"table: {key} = {_type_words(arguments[1], about)}"
    if about.choices or issubclass(kind, enum.Enum):
        return ", ".join(f"`{choice}`" for choice in about.choices or kind)
    return {str: "string", bool: "boolean", int: "integer", float: "number"}.get(kind, "table")
