"""Reads a profile's TOML file and the scripts that it names, reporting every mistake at once."""

import difflib
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name

from coimport.errors import UsageError
from coimport.model.targets import Platform, normal_arch
from coimport.peers.profile import Contract, ModelSet, Module, Profile, Recipe
from coimport.support.files import read_text

_HINT = "docs/how-to/add-a-peer.md shows the form of a profile."
_PLACES = [*Platform, *(f"{each}-{normal_arch(each, arch)}" for each in Platform for arch in ("x86_64", "arm64"))]


def read_profile(path: Path) -> Profile:
    try:
        document = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"the peer profile {path} is not valid TOML: {error}", _HINT) from error
    reader = _Reader(path.parent)
    profile = reader.profile(document)
    if reader.problems:
        raise UsageError("\n  ".join([f"the peer profile {path} has mistakes:", *reader.problems]), _HINT)
    return profile


class _Reader:
    """Each method notes what is wrong and carries on with an empty value."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problems: list[str] = []

    def profile(self, document: dict[str, Any]) -> Profile:
        self.table(document, "the file", ("name", "modules", "install", "absent", "contracts"))
        name = self.distribution(self.text(document.get("name"), "name"), "name")
        if not document.get("modules"):
            self.problems.append("modules is missing: add a [modules.IMPORT_NAME] table")
        modules = self.table(document.get("modules", {}), "modules")
        recipes = document.get("install", [])
        absent = self.table(document.get("absent", {}), "absent", _PLACES)
        contracts = self.table(document.get("contracts", {}), "contracts")
        return Profile(
            name,
            tuple(self.module(key, value, name) for key, value in modules.items()),
            tuple(map(self.recipe, recipes if isinstance(recipes, list) else [recipes])),
            {place: self.text(reason, f"absent.{place}") for place, reason in absent.items()},
            tuple(self.contract(key, value) for key, value in contracts.items()),
        )

    def module(self, name: str, value: object, peer: str) -> Module:
        where = f"modules.{name}"
        if not all(part.isidentifier() for part in name.split(".")):
            self.problems.append(f"{where}: {name!r} is not an import name")
        table = self.table(value, where, ("distributions", "exercise"))
        distributions = self.texts(table.get("distributions", peer or "?"), f"{where}.distributions")
        exercise = self.script(table["exercise"], f"{where}.exercise") if "exercise" in table else None
        return Module(name, tuple(map(canonicalize_name, distributions)), exercise)

    def recipe(self, value: object) -> Recipe:
        table = self.table(value, "install", ("versions", "wheels", "needs"))
        versions = SpecifierSet()
        try:
            versions = SpecifierSet(self.text(table.get("versions", ">=0"), "install.versions"))
        except InvalidSpecifier:
            self.problems.append(f"install.versions: {table['versions']!r} is not a version range like '>=2,<3'")
        needs = self.texts(table["needs"], "install.needs") if table.get("needs") else ()
        for need in filter(None, needs):
            try:
                Requirement(need)
            except InvalidRequirement:
                self.problems.append(f"install.needs: {need!r} is not a requirement")
        wheels = self.texts(table.get("wheels"), "install.wheels")
        return Recipe(versions, tuple(self.distribution(wheel, "install.wheels") for wheel in wheels), needs)

    def contract(self, name: str, value: object) -> Contract:
        where = f"contracts.{name}"
        table = self.table(value, where, ("promise", "script", "models", "today"))
        models = table.get("models", ModelSet.NONE)
        if models not in list(ModelSet):
            self.problems.append(f"{where}.models must be one of: {', '.join(ModelSet)}")
            models = ModelSet.NONE
        promise = self.text(table.get("promise"), f"{where}.promise")
        script = self.script(table.get("script"), f"{where}.script")
        today = self.text(table["today"], f"{where}.today") if "today" in table else ""
        return Contract(name, promise, script, ModelSet(models), today)

    def script(self, value: object, where: str) -> str:
        """Several files run as one script, so that they can share helpers."""
        sources = []
        for name in filter(None, self.texts(value, where)):
            try:
                sources.append(read_text(self.folder / name))
            except UsageError as error:
                self.problems.append(f"{where}: {error.message}")
            except ValueError:
                self.problems.append(f"{where}: {name!r} is not a file name")
        return "\n".join(sources)

    def distribution(self, name: str, where: str) -> str:
        try:
            return name and canonicalize_name(name, validate=True)
        except InvalidName:
            self.problems.append(f"{where}: {name!r} is not a distribution's name (leave any version out)")
            return ""

    def table(self, value: object, where: str, keys: Collection[str] | None = None) -> dict[str, Any]:
        if not isinstance(value, dict):
            self.problems.append(f"{where} must be a table")
            return {}
        for key, content in value.items():
            if keys is None or key in keys:
                continue
            if where.startswith("modules.") and isinstance(content, dict):
                advice = f'quote a dotted name: [modules."{where.removeprefix("modules.")}.{key}"]'
            elif close := difflib.get_close_matches(key, list(keys), n=1):
                advice = f"did you mean '{close[0]}'?"
            else:
                advice = f"it takes {', '.join(keys)}"
            self.problems.append(f"{where} has an unknown key {key!r}; {advice}")
        return value

    def text(self, value: object, where: str) -> str:
        if isinstance(value, str) and value.strip():
            return value
        self.problems.append(f"{where} is missing" if value is None else f"{where} must be a string, and not empty")
        return ""

    def texts(self, value: object, where: str) -> tuple[str, ...]:
        return tuple(self.text(item, where) for item in (value if isinstance(value, list) and value else [value]))
