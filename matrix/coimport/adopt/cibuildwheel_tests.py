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
    """Rewrite `test-command` to read `test-sources` in the project, where cibuildwheel would have copied them."""
    command = " && ".join(_listed(settings.get("test-command"), split=False)).replace("{package}", "{project}")
    for source in _listed(settings.get("test-sources")):
        name = re.escape(source.removeprefix("./").rstrip("/"))
        command = re.sub(rf"""(?<=[\s"'])(?<!-m )(?:\./)?({name})(?=[/\s"']|$)""", r"{project}/\1", command)
    if re.fullmatch(r"(python3? -m )?pytest( -\S+)*", command) and settings.get("test-sources"):
        folders = [source for source in _listed(settings["test-sources"]) if not Path(source).suffix]
        command += "".join(f" {{project}}/{shlex.quote(folder)}" for folder in folders)
    return command


def requirements_in(settings: Mapping[str, Any], root: Path) -> list[str]:
    """List `test-requires`, with those of `test-extras` and `test-groups` written out."""
    document = read_toml(root / "pyproject.toml") if (root / "pyproject.toml").is_file() else {}
    found = _listed(settings.get("test-requires"))
    for extra in _listed(settings.get("test-extras")):
        for name in extra.split(","):
            found += _listed(dig(document, "project", "optional-dependencies", name))
    for group in _listed(settings.get("test-groups")):
        found += _group(document, group, ())
    return list(filter(_is_requirement, dict.fromkeys(found)))


def skips_in(settings: Mapping[str, Any]) -> list[str]:
    globs = []
    for word in " ".join(_listed(settings.get("test-skip"))).split():
        globs += _expanded(word)
    # Of a universal2 wheel, coimport runs the arm64 half.
    return [glob.removesuffix(":arm64") for glob in globs if not glob.endswith(":x86_64")]


def left_behind(settings: Mapping[str, Any]) -> list[str]:
    """List the test settings that coimport's have no room for."""
    tables: list[tuple[str, object]] = [(platform, settings.get(platform)) for platform in Platform]
    if isinstance(settings.get("overrides"), list):
        tables += [("overrides", table) for table in settings["overrides"]]
    keys = [key for key in ("before-test", "test-environment") if settings.get(key)]
    for name, table in tables:
        if isinstance(table, dict):
            keys += [f"{name}.{key}" for key in table if "test" in key]
    return list(dict.fromkeys(keys))


def _expanded(glob: str) -> list[str]:
    """Make two globs of `cp3{12,13}-*`."""
    braces = re.search(r"\{([^{}]*)\}", glob)
    if not braces:
        return [glob]
    globs = []
    for word in braces[1].split(","):
        globs += _expanded(glob.replace(braces[0], word, 1))
    return globs


def _group(document: Mapping[str, Any], name: str, including: tuple[str, ...]) -> Iterator[str]:
    if name in including:
        return
    for entry in dig(document, "dependency-groups", name) or ():
        if isinstance(entry, str):
            yield entry
        else:
            yield from _group(document, str(dig(entry, "include-group")), (*including, name))


def _listed(value: object, *, split: bool = True) -> list[str]:
    """Read a setting that may be a list, or one string of words."""
    if isinstance(value, list):
        return list(map(str, value))
    if not isinstance(value, str) or not value:
        return []
    if not split:
        return [value]
    return [word.strip("\"'") for word in re.findall(r"""'[^']*'|"[^"]*"|\S+""", value)]


def _is_requirement(text: str) -> bool:
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return not text.endswith(".txt")
