"""Reads a profile's TOML file and the scripts that it names, reporting every mistake at once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from coimport.config.checks import module_names, unknown_names
from coimport.config.documents import read_toml
from coimport.config.parse import parse_table, problems_error
from coimport.model.config import About
from coimport.model.targets import Platform, normal_arch
from coimport.peers.profile import FREE_THREADED, Contract, ModelSet, Module, Profile, Recipe
from coimport.support.files import read_text

_Text = Annotated[str, About("")]
_Texts = Annotated[tuple[str, ...], About("", filled=True, or_one=True)]


@dataclass(frozen=True)
class _ModuleTable:
    distributions: _Texts = ()
    exercise: _Texts = ()


@dataclass(frozen=True)
class _InstallTable:
    versions: _Text = ">=0"
    wheels: _Texts = ()
    needs: Annotated[tuple[str, ...], About("", or_one=True)] = ()


@dataclass(frozen=True)
class _ContractTable:
    promise: _Text
    script: _Texts
    models: Annotated[ModelSet, About("")] = ModelSet.NONE
    today: _Text = ""


@dataclass(frozen=True)
class _ProfileFile:
    name: _Text = ""
    modules: Annotated[Mapping[str, _ModuleTable], About("")] = field(default_factory=dict)
    install: Annotated[tuple[_InstallTable, ...], About("", or_one=True)] = ()
    absent: Annotated[Mapping[str, str], About("")] = field(default_factory=dict)
    contracts: Annotated[Mapping[str, _ContractTable], About("")] = field(default_factory=dict)
    variables: Annotated[Mapping[str, str], About("")] = field(default_factory=dict)


def read_profile(path: Path) -> Profile:
    document = read_toml(path)
    file, problems = parse_table(_ProfileFile, document)
    if problems := [*problems, *_module_problems(file, document), *_value_problems(file, path.parent)]:
        raise problems_error(f"the peer profile {path}", problems)

    def script(names: tuple[str, ...]) -> str:
        """Join several files into one script, so that they can share helpers."""
        return "\n".join(read_text(path.parent / name) for name in names)

    def normal(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(canonicalize_name, names))

    modules = []
    for name, module in file.modules.items():
        distributions = normal(module.distributions or (file.name,))
        modules.append(Module(name, distributions, script(module.exercise) or None))
    recipes = [Recipe(SpecifierSet(table.versions), normal(table.wheels), table.needs) for table in file.install]
    contracts = []
    for name, contract in file.contracts.items():
        contracts.append(Contract(name, contract.promise, script(contract.script), contract.models, contract.today))
    return Profile(
        canonicalize_name(file.name), tuple(modules), tuple(recipes), file.absent, tuple(contracts), file.variables
    )


def _module_problems(file: _ProfileFile, document: Mapping[str, Any]) -> Iterator[str]:
    if not document.get("modules"):
        yield "modules is missing. Add a [modules.IMPORT_NAME] table."
    yield from module_names("modules", file.modules)
    for name in file.modules:
        for key, value in document["modules"][name].items():
            if isinstance(value, dict):
                yield f'modules.{name}: quote a dotted name, as in [modules."{name}.{key}"].'


def _value_problems(file: _ProfileFile, folder: Path) -> Iterator[str]:
    if not file.name:
        yield "name is missing."
    for table in file.install:
        if not table.wheels:
            yield "install.wheels is missing."
    yield from unknown_names("absent", "platform", file.absent, _places())
    yield from _name_problems(file)
    for table in file.install:
        if not _parses(SpecifierSet, table.versions):
            yield f"install.versions: {table.versions!r} is not a version range like '>=2,<3'."
        for need in table.needs:
            if not _parses(Requirement, need):
                yield f"install.needs: {need!r} is not a requirement."
    for name, value in file.variables.items():
        if not name.isidentifier() or "\0" in value:
            yield f"variables: {name!r} cannot be set as an environment variable."
    for name in _script_names(file):
        if not (folder / name).is_file():
            yield f"there is no file {name!r} in {folder}."


def _places() -> list[str]:
    """List the keys that `absent` may have."""
    places: list[str] = [*Platform]
    for platform in Platform:
        for arch in ("x86_64", "arm64"):
            places.append(f"{platform}-{normal_arch(platform, arch)}")
    return [*places, FREE_THREADED]


def _name_problems(file: _ProfileFile) -> Iterator[str]:
    names = [file.name]
    for table in file.install:
        names += table.wheels
    for name in names:
        if name and not _parses(lambda text: canonicalize_name(text, validate=True), name):
            yield f"{name!r} is not a distribution's name; leave any version out."


def _script_names(file: _ProfileFile) -> Iterator[str]:
    for module in file.modules.values():
        yield from module.exercise
    for contract in file.contracts.values():
        yield from contract.script


def _parses(parser: Any, text: str) -> bool:
    try:
        parser(text)
    except ValueError:
        return False
    return True
