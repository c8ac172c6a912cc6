"""One peer profile, as read from its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.specifiers import SpecifierSet

FREE_THREADED = "free-threaded"


class ModelSet(StrEnum):
    """The ONNX models that a contract's script is handed."""

    NONE = "none"
    POOLING = "pooling"
    SIGNATURES = "signatures"


@dataclass(frozen=True)
class Module:
    name: str
    distributions: tuple[str, ...]  # globs of the normalized names that ship it
    exercise: str | None

    def ships_in(self, distribution: str) -> bool:
        return any(fnmatchcase(distribution, pattern) for pattern in self.distributions)

    def is_in(self, site_dirs: Sequence[Path]) -> bool:
        """Go by the name, so that a build with no profile of its own counts too."""
        top = self.name.partition(".")[0]
        return any((site / top).is_dir() or any(site.glob(f"{top}.*")) for site in site_dirs)

    def bound(self, source: str) -> str:
        """Lets one script serve a library that is published under several import names."""
        return f"coimport_peer = __import__('sys').modules[{self.name!r}]\n{source}"


@dataclass(frozen=True)
class Recipe:
    """What stands behind the peer's name for some versions."""

    versions: SpecifierSet
    wheels: tuple[str, ...]  # each takes the user's version specifier
    needs: tuple[str, ...]


@dataclass(frozen=True)
class Contract:
    name: str
    promise: str
    script: str
    models: ModelSet
    today: str


@dataclass(frozen=True)
class Profile:
    name: str
    modules: tuple[Module, ...]
    recipes: tuple[Recipe, ...]
    absent: Mapping[str, str]  # "macos", "linux-aarch64" or FREE_THREADED -> why
    contracts: tuple[Contract, ...]
    variables: Mapping[str, str]  # set wherever one of its modules is installed, unless the user has set them
    file: Path | None = None  # None for a built-in one
