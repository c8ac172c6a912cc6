"""The locked plan: which cells a release needs, and beside which peer versions."""

from dataclasses import dataclass, field, replace

from coimport.model.codec import ADDED
from coimport.model.targets import Build, Target


@dataclass(frozen=True)
class ExtraRange:
    """The releases of a peer that an extra of a subject admits, as far as `peers` admits them too."""

    requirement: str
    ends: tuple[str, ...] = ()  # the versions at its ends that repeat the cell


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
    oldest: str = field(default="", metadata=ADDED)  # in a locked plan: the low end of its range, if that is tested
    extra_ranges: tuple[ExtraRange, ...] = field(default=(), metadata=ADDED)  # in a locked plan


@dataclass(frozen=True)
class Cell:
    id: str
    build: Build
    python: str  # like "3.12" or "3.13t"; differs from the build's for an abi3 wheel
    peers: tuple[Peer, ...] = ()
    # It comes from a folder of wheels or from cibuildwheel's selection, where nobody chose it to suit the peers.
    discovered: bool = field(default=False, metadata=ADDED)
    wheels: tuple[str, ...] = field(default=(), metadata=ADDED)  # the files to test, if they were built elsewhere
    variant_of: str = field(default="", metadata=ADDED)  # the cell that this repeats, beside another version of a peer
    varied_pin: str = field(default="", metadata=ADDED)  # that version, like "onnxruntime==1.17.0"
    # The other peers, wheels and test requirements that it goes without, since they may rule out that version.
    leaves_out: tuple[str, ...] = field(default=(), metadata=ADDED)
    unlocked: str = field(default="", metadata=ADDED)  # why its peers have no pins. Such a cell cannot be run

    @property
    def target(self) -> Target:
        """Where it runs. A universal2 wheel runs on Apple silicon."""
        built = self.build.target
        python = self.python.rstrip("td")
        arch = built.arch.replace("universal2", "arm64")
        return replace(built, arch=arch, python=python, abi_flags=self.python.removeprefix(python))


@dataclass(frozen=True)
class ReleaseFile:
    """A file in the folder that `--wheels` names, or of the release that `--release` does."""

    name: str
    sha256: str = ""  # empty for what is neither a wheel nor an sdist
    distribution: str = ""
    requires_python: str = ""
    dependencies: tuple[str, ...] = ()
    fault: str = ""  # why it cannot be read

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    @property
    def is_sdist(self) -> bool:
        return self.name.endswith((".tar.gz", ".zip"))


@dataclass(frozen=True)
class Overrides:
    """What the command line asked for, in place of the project's builds and config."""

    releases: tuple[str, ...] = ()  # the files are these releases on the index, like "markupsafe==3.0.2"
    peers: tuple[str, ...] = ()
    pre: bool = False  # the peers' pre-releases count
    no_tests: bool = False  # `test-command` and `controls` are left out


@dataclass(frozen=True)
class Plan:
    schema: int
    config_digest: str
    cells: tuple[Cell, ...]
    files: tuple[ReleaseFile, ...] = field(default=(), metadata=ADDED)  # empty if coimport builds the wheels
    overrides: Overrides = field(default=Overrides(), metadata=ADDED)
