"""A project's cibuildwheel test settings, as coimport's."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from coimport.config.documents import dig, read_toml
from coimport.model.targets import Platform


def command_in(settings: Mapping[str, Any]) -> str:
    """cibuildwheel copies `test-sources` to where the command runs. coimport reads them in the project."""
    command = " && ".join(_listed(settings.get("test-command"), split=False)).replace("{package}", "{project}")
    for source in _listed(settings.get("test-sources")):
        name = re.escape(source.removeprefix("./").rstrip("/"))
        command = re.sub(rf"""(?<=[\s"'])(?<!-m )(?:\./)?({name})(?=[/\s"']|$)""", r"{project}/\1", command)
    if re.fullmatch(r"(python3? -m )?pytest( -\S+)*", command) and settings.get("test-sources"):
        folders = [source for source in _listed(settings["test-sources"]) if not Path(source).suffix]
        command += "".join(f" {{project}}/{shlex.quote(folder)}" for folder in folders)
    return command


def requirements_in(settings: Mapping[str, Any], root: Path) -> list[str]:
    """With those of `test-extras` and `test-groups` written out."""
    document = read_toml(root / "pyproject.toml") if (root / "pyproject.toml").is_file() else {}
    found = _listed(settings.get("test-requires"))
    for extra in _listed(settings.get("test-extras")):
        for name in extra.split(","):
            found += _listed(dig(document, "project", "optional-dependencies", name))
    for group in _listed(settings.get("test-groups")):
        found += _group(document, group, ())
    return [each for each in dict.fromkeys(found) if _is_requirement(each)]


def skips_in(settings: Mapping[str, Any]) -> list[str]:
    """coimport runs the arm64 half of a universal2 wheel."""
    globs = (each for text in _listed(settings.get("test-skip")) for word in text.split() for each in _expanded(word))
    return [glob.removesuffix(":arm64") for glob in globs if not glob.endswith(":x86_64")]


def left_behind(settings: Mapping[str, Any]) -> list[str]:
    """The test settings that coimport's have no room for."""
    tables: list[tuple[str, object]] = [(name, settings.get(name)) for name in Platform]
    tables += [("overrides", each) for each in _listed_tables(settings.get("overrides"))]
    keys = [key for key in ("before-test", "test-environment") if settings.get(key)]
    keys += [f"{name}.{key}" for name, table in tables if isinstance(table, dict) for key in table if "test" in key]
    return list(dict.fromkeys(keys))


def _listed_tables(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _expanded(glob: str) -> list[str]:
    """`cp3{12,13}-*` is two globs."""
    if not (braces := re.search(r"\{([^{}]*)\}", glob)):
        return [glob]
    return [each for word in braces[1].split(",") for each in _expanded(glob.replace(braces[0], word, 1))]


def _group(document: Mapping[str, Any], name: str, including: tuple[str, ...]) -> Iterator[str]:
    for entry in () if name in including else dig(document, "dependency-groups", name) or ():
        if isinstance(entry, str):
            yield entry
        else:
            yield from _group(document, str(dig(entry, "include-group")), (*including, name))


def _listed(value: object, *, split: bool = True) -> list[str]:
    if isinstance(value, str) and value:
        return [word.strip("\"'") for word in re.findall(r"""'[^']*'|"[^"]*"|\S+""", value)] if split else [value]
    return [str(each) for each in value] if isinstance(value, list) else []


def _is_requirement(text: str) -> bool:
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return not text.endswith(".txt")
