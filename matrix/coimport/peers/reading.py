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

_PLACES = [*Platform, *(f"{each}-{normal_arch(each, arch)}" for each in Platform for arch in ("x86_64", "arm64"))]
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


def read_profile(path: Path) -> Profile:
    document = read_toml(path)
    file, problems = parse_table(_ProfileFile, document)
    if problems := [*problems, *_module_problems(file, document), *_value_problems(file, path.parent)]:
        raise problems_error(f"the peer profile {path}", problems)

    def script(names: tuple[str, ...]) -> str:
        """Several files run as one script, so that they can share helpers."""
        return "\n".join(read_text(path.parent / name) for name in names)

    def normal(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(canonicalize_name, names))

    return Profile(
        canonicalize_name(file.name),
        tuple(
            Module(name, normal(each.distributions or (file.name,)), script(each.exercise) or None)
            for name, each in file.modules.items()
        ),
        tuple(Recipe(SpecifierSet(each.versions), normal(each.wheels), each.needs) for each in file.install),
        file.absent,
        tuple(
            Contract(name, each.promise, script(each.script), each.models, each.today)
            for name, each in file.contracts.items()
        ),
    )


def _module_problems(file: _ProfileFile, document: Mapping[str, Any]) -> Iterator[str]:
    if not document.get("modules"):
        yield "modules is missing. Add a [modules.IMPORT_NAME] table."
    yield from module_names("modules", file.modules)
    for name in file.modules:
        nested = [key for key, value in document["modules"][name].items() if isinstance(value, dict)]
        yield from (f'modules.{name}: quote a dotted name, as in [modules."{name}.{key}"].' for key in nested)


def _value_problems(file: _ProfileFile, folder: Path) -> Iterator[str]:
    yield from ["name is missing."] if not file.name else []
    yield from ("install.wheels is missing." for each in file.install if not each.wheels)
    yield from unknown_names("absent", "platform", file.absent, [*_PLACES, FREE_THREADED])
    for name in filter(None, [file.name, *(wheel for each in file.install for wheel in each.wheels)]):
        if not _parses(lambda text: canonicalize_name(text, validate=True), name):
            yield f"{name!r} is not a distribution's name; leave any version out."
    for each in file.install:
        if not _parses(SpecifierSet, each.versions):
            yield f"install.versions: {each.versions!r} is not a version range like '>=2,<3'."
        yield from (f"install.needs: {n!r} is not a requirement." for n in each.needs if not _parses(Requirement, n))
    scripts = [name for each in file.modules.values() for name in each.exercise]
    scripts += [name for each in file.contracts.values() for name in each.script]
    yield from (f"there is no file {name!r} in {folder}." for name in scripts if not (folder / name).is_file())


def _parses(parser: Any, text: str) -> bool:
    try:
        parser(text)
    except ValueError:
        return False
    return True
