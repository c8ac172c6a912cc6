"""The locked plan: which cells a release needs, and beside which peer versions."""

from dataclasses import dataclass, replace

from coimport.model.targets import Build, Target


@dataclass(frozen=True)
class Peer:
    """A peer on one target.

    In a locked plan `install` holds exact pins: the peer's own first, then those of the cell's dependencies. A wheel
    file is there as a path relative to the project; `plan.pins.installable` gives what an installer takes.
    """

    name: str
    install: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()  # empty: found from its native modules
    absent: str | None = None  # why it is not applicable here
    declared: bool = False  # whether a profile or the config expects that absence
    distributions: tuple[str, ...] = ()  # in a locked plan: the normalized names of its own wheels
    sha256: str = ""  # in a locked plan: of a peer given as a wheel file


@dataclass(frozen=True)
class Cell:
    id: str
    build: Build
    python: str  # like "3.12" or "3.13t"; differs from the build's for an abi3 wheel
    peers: tuple[Peer, ...] = ()

    @property
    def target(self) -> Target:
        """Where it runs. A universal2 wheel runs on Apple silicon."""
        built = self.build.target
        return replace(built, arch=built.arch.replace("universal2", "arm64"), python=self.python.removesuffix("t"))


@dataclass(frozen=True)
class Plan:
    schema: int
    config_digest: str
    cells: tuple[Cell, ...]
