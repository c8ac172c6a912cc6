"""What a subject's own files say about it, read without running its build."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from coimport.config.documents import dig, read_toml
from coimport.model.targets import OLDEST_MINOR
from coimport.support.files import read_text

_LIMITED_API = re.compile(r"""^[^#\n]*py[_-]limited[_-]api["']?\s*[=:]\s*["']?(cp3\d+)""", re.MULTILINE)


@dataclass(frozen=True)
class Subject:
    name: str  # normalized; empty if only the build knows it
    requires_python: SpecifierSet
    dependencies: tuple[str, ...]  # those that an index serves. An extra's have that in their markers
    abi3_minor: int | None  # from this Python on, one wheel serves all
    tags_as_built: bool  # its stable-ABI wheel is tagged for the Python that built it, and so serves no older one

    def admits(self, python: str) -> bool:
        return admits(self.requires_python, python)


def admits(requires_python: SpecifierSet, python: str) -> bool:
    """Tell whether some release of a series such as "3.12" is in the range."""
    return any(f"{python.removesuffix('t')}.{patch}" in requires_python for patch in (0, 99))


def read_subject(folder: Path) -> Subject:
    file = folder / "pyproject.toml"
    document = read_toml(file) if file.is_file() else {}
    try:
        requires_python = SpecifierSet(str(dig(document, "project", "requires-python") or ""))
    except InvalidSpecifier:  # the build back end explains this better
        requires_python = SpecifierSet()
    return Subject(
        canonicalize_name(str(dig(document, "project", "name") or "")),
        requires_python,
        _dependencies(document),
        _abi3_minor(folder, dig(document, "tool")),
        dig(document, "tool", "meson-python", "limited-api") is True,
    )


def _dependencies(document: object) -> tuple[str, ...]:
    lines = list(filter(is_from_an_index, map(str, _as_list(dig(document, "project", "dependencies")))))
    extras = dig(document, "project", "optional-dependencies")
    for optional in extras.values() if isinstance(extras, dict) else ():
        for line in filter(is_from_an_index, map(str, _as_list(optional))):
            requirement, _, marker = line.partition(";")
            lines.append(f"{requirement}; ({marker}) and extra == 'any'" if marker else f"{line}; extra == 'any'")
    return tuple(lines)


def _abi3_minor(folder: Path, tools: object) -> int | None:
    if dig(tools, "meson-python", "limited-api") is True:
        return OLDEST_MINOR
    tags = [dig(tools, "scikit-build", "wheel", "py-api")]
    tags += [
        dig(override, "wheel", "py-api")
        for override in _as_list(dig(tools, "scikit-build", "overrides"))
        if isinstance(condition := dig(override, "if"), dict) and set(condition) == {"python-version"}
    ]
    tags += [dig(tools, "distutils", "bdist_wheel", key) for key in ("py-limited-api", "py_limited_api")]
    tags += [feature for feature in _as_list(dig(tools, "maturin", "features")) if "abi3-py3" in str(feature)]
    for name in ("setup.cfg", "setup.py"):
        tags += _LIMITED_API.findall(read_text(folder / name)) if (folder / name).is_file() else []
    found = (re.search(r"(?:cp|py)3(\d{0,2})", str(tag or "")) for tag in tags)
    return next((int(match[1] or OLDEST_MINOR) for match in found if match), None)


def is_from_an_index(dependency: str) -> bool:
    try:
        return Requirement(dependency).url is None
    except InvalidRequirement:
        return False


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
