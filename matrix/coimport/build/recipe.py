"""How a project asks to be built."""

from dataclasses import dataclass
from pathlib import Path

from coimport.config.documents import dig, read_toml
from coimport.errors import UsageError
from coimport_buildcfg.request import LEGACY_BACKEND


@dataclass(frozen=True)
class Recipe:
    name: str  # the folder's, if only setup.py knows the real one
    requires: tuple[str, ...]
    backend: str
    backend_path: tuple[str, ...]
    install_dir: str


def read_recipe(project: Path) -> Recipe:
    file = project / "pyproject.toml"
    if not file.is_file() and not (project / "setup.py").is_file():
        raise UsageError(f"{project} has no pyproject.toml or setup.py", "Name a Python project's folder or its sdist.")
    document = read_toml(file) if file.is_file() else {}
    name = dig(document, "project", "name") or dig(document, "tool", "poetry", "name") or project.name
    return Recipe(
        name=str(name),
        requires=_strings(file, document, "requires", ["setuptools>=40.8"]),
        backend=str(dig(document, "build-system", "build-backend") or LEGACY_BACKEND),
        backend_path=_strings(file, document, "backend-path", []),
        install_dir=str(dig(document, "tool", "scikit-build", "wheel", "install-dir") or ""),
    )


def _strings(file: Path, document: object, key: str, default: list[str]) -> tuple[str, ...]:
    value = dig(document, "build-system", key)
    value = default if value is None else value
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UsageError(f"build-system.{key} in {file} is not a list of strings", 'Write it like this: ["setuptools"]')
    return tuple(value)
