"""A wheel with ids of its own, which is yet to be compared with its shared form."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from coimport.isolation.modules import BinaryContents, Module
from coimport_buildcfg.policy import TagPolicy


@dataclass(frozen=True)
class Candidate:
    wheel: Path
    policy: TagPolicy
    modules: tuple[Module, ...]
    ids: Mapping[str, str]  # each pybind11 module's id in this wheel
    # Each isolated module -> the default ids that it would have otherwise. None of them for nanobind.
    default_ids: Mapping[str, frozenset[str]]
    apart: tuple[tuple[Module, Module], ...]  # the ordered pairs that would share their state, and here do not

    @property
    def isolated(self) -> list[Module]:
        return [module for module in self.modules if module.name in self.default_ids]

    @property
    def binaries(self) -> set[str]:
        """The paths of the binaries that its modules may load."""
        parts: list[BinaryContents] = []
        for module in self.modules:
            parts += [*module.parts, *module.unlinked]
        return {part.binary.path for part in parts}
