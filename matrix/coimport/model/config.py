"""The settings of `[tool.coimport]`. Keys are the field names with hyphens; paths are relative to the config file.

This one model drives parsing, the JSON schema and the reference page.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from coimport.model.attempts import Phase
from coimport.model.codec import ADDED
from coimport.model.findings import Finding, Severity
from coimport.model.scenarios import Ending
from coimport.model.targets import Depth, Platform, Toolchain


@dataclass(frozen=True)
class About:
    """A setting's description and limits. The limits reach into lists and tables."""

    text: str
    filled: bool = False  # a list may not be empty
    choices: tuple[str, ...] = ()  # narrows a string or an enum
    default: str = ""  # in words, where the value alone would mislead
    or_one: bool = False  # a single value may stand for a list of one


class Scope(StrEnum):
    MODULE = "module"
    WHEEL = "wheel"
    NONE = "none"


@dataclass(frozen=True)
class Isolation:
    scope: Annotated[Scope, About("Give each module its own id, give the wheel one id, or leave ids alone.")] = (
        Scope.MODULE
    )
    groups: Annotated[
        tuple[tuple[str, ...], ...], About("Lists of modules that pass C++ objects to each other, and so share an id.")
    ] = ()
    keep: Annotated[tuple[str, ...], About("Modules that use a peer's bound types, and so keep the default id.")] = ()
    auto_group: Annotated[bool, About("Group modules that are found to share a type. If false, that is an error.")] = (
        True
    )


@dataclass(frozen=True)
class Control:
    name: Annotated[str, About("Its name in reports.")]
    project: Annotated[str, About("The folder of the project to build.")]
    rule: Annotated[str, About("The rule by which it must fail.")]
    phases: Annotated[tuple[Phase, ...], About("The phases in which it may fail.", default="any")] = ()
    isolation: Annotated[Isolation, About("How it is isolated. Takes the keys of `isolation`.")] = Isolation()
    config_settings: Annotated[Mapping[str, str], About("Build settings that select the broken variant.")] = field(
        default_factory=dict
    )
    beside: Annotated[tuple[str, ...], About("Peers. The control must fail beside each one.")] = ()
    partner: Annotated[str | None, About("A project, built without isolation, to fail beside instead.")] = None
    requires: Annotated[
        tuple[str, ...], About("Requirements to install in place of the peers, for a fault that their newest forgive.")
    ] = field(default=(), metadata=ADDED)
    platforms: Annotated[tuple[Platform, ...], About("The platforms where it runs.", default="all")] = ()
    toolchains: Annotated[tuple[Toolchain, ...], About("The toolchains with which it runs.", default="all")] = ()

    def applies_to(self, platform: Platform, toolchain: Toolchain) -> bool:
        return platform in (self.platforms or Platform) and toolchain in (self.toolchains or Toolchain)

    def is_shown_by(self, finding: Finding) -> bool:
        in_phase = not self.phases or finding.phase in self.phases
        return finding.severity is Severity.ERROR and finding.rule == self.rule and in_phase


@dataclass(frozen=True)
class Waiver:
    rule: Annotated[str, About("The rule whose findings are accepted.")]
    culprit: Annotated[str, About("The distribution, the path or the file name of a culprit. A glob is allowed.")]
    reason: Annotated[str, About("Why that is acceptable. Reports show it.")]


@dataclass(frozen=True)
class Policy:
    depth: Annotated[
        Depth, About("The least depth for a wheel in `wheels/`.", choices=(Depth.NATIVE, Depth.WINE, Depth.SCANNED))
    ] = Depth.NATIVE
    require_exercises: Annotated[bool, About("Block a wheel in `wheels/` that was tested by imports only.")] = False
    require_isolation: Annotated[bool, About("Block a wheel built elsewhere that has pybind11's default id.")] = field(
        default=False, metadata=ADDED
    )


class PeerVersions(StrEnum):
    NEWEST = "newest"
    ENDS = "ends"
    MINORS = "minors"


_ENDINGS = tuple(ending for ending in Ending if ending is not Ending.ABRUPT)


@dataclass(frozen=True)
class Config:
    subjects: Annotated[tuple[str, ...], About("The folders of the projects to build.", filled=True)] = (".",)
    builds: Annotated[
        str | None,
        About(
            "Plan the builds that the project's cibuildwheel settings select, in place of `pythons`.",
            choices=("cibuildwheel",),
        ),
    ] = field(default=None, metadata=ADDED)
    pythons: Annotated[
        tuple[str, ...],
        About(
            "CPython versions from 3.8, or free-threaded ones such as `3.13t`.",
            filled=True,
            default="3.11 to 3.14, where `requires-python` admits them",
        ),
    ] = ()
    abi3: Annotated[
        str | None,
        About("The oldest Python that one stable-ABI wheel serves.", default="read from the build back end's settings"),
    ] = None
    platforms: Annotated[tuple[Platform, ...], About("The platforms to build for.", filled=True)] = tuple(Platform)
    archs: Annotated[
        Mapping[Platform, tuple[str, ...]],
        About("`x86_64`, or `aarch64` (also spelt `arm64`).", filled=True, default="`x86_64`; `arm64` on macOS"),
    ] = field(default_factory=dict)
    toolchains: Annotated[
        Mapping[Platform, tuple[Toolchain, ...]],
        About(
            "The compilers to build with. Only a default one's wheels go to `wheels/`.",
            filled=True,
            default="`gcc` on Linux, `msvc` on Windows, `clang` on macOS",
        ),
    ] = field(default_factory=dict)
    builder: Annotated[str, About("What builds the wheels.", choices=("host", "cibuildwheel"))] = "host"
    peers: Annotated[
        tuple[str, ...], About("Requirements or wheel files that the subjects must live with.", filled=True)
    ] = ("onnxruntime", "tensorrt-lean")
    peer_versions: Annotated[
        PeerVersions | None,
        About(
            "Which releases in each peer's range to test: only the newest, also the oldest, or each minor one.",
            default="`ends` for a peer with a lower bound, else `newest`",
        ),
    ] = field(default=None, metadata=ADDED)
    profiles: Annotated[tuple[str, ...], About("Your own peer profiles.")] = ()
    absent: Annotated[
        Mapping[str, tuple[str, ...]],
        About("For a peer, globs of the cells where it is known to have no wheel.", filled=True),
    ] = field(default_factory=dict)
    exercises: Annotated[Mapping[str, str], About("For a module, the file that makes it do native work.")] = field(
        default_factory=dict
    )
    alternatives: Annotated[
        tuple[tuple[str, ...], ...],
        About("Lists of modules that are builds of one module, such as one for each CPU. They are tried apart."),
    ] = field(default=(), metadata=ADDED)
    excused: Annotated[
        Mapping[str, str],
        About("Why a native module (or a glob of them) cannot be tested, or why a wheel has nothing to import."),
    ] = field(default_factory=dict, metadata=ADDED)
    test_command: Annotated[
        str | None, About("The project's own tests, run alone and beside the peers. `{project}` is its folder.")
    ] = None
    test_requires: Annotated[tuple[str, ...], About("Requirements that `test-command` or an exercise needs.")] = ()
    test_skip: Annotated[
        tuple[str, ...], About("Globs of the cells, or of cibuildwheel's identifiers, where `test-command` is not run.")
    ] = field(default=(), metadata=ADDED)
    test_timeout: Annotated[float, About("Seconds after which `test-command` counts as hung.")] = 1800.0
    contracts: Annotated[tuple[str, ...], About("The peers' contracts to check.")] = ()
    models: Annotated[tuple[str, ...], About("Your own ONNX models, for the contracts that take one.")] = ()
    endings: Annotated[
        tuple[Ending, ...], About("Ways of ending to try, besides exiting with the objects alive.", choices=_ENDINGS)
    ] = (Ending.RELEASED, Ending.SYS_EXIT, Ending.UNCAUGHT)
    unload: Annotated[tuple[str, ...], About("Plain libraries, such as plugins, to load and then close.")] = ()
    repeat: Annotated[int, About("The fewest runs of each scenario. One failure among them fails.")] = 1
    timeout: Annotated[float, About("Seconds after which a scenario counts as hung.")] = 60.0
    isolation: Annotated[Isolation, About("Which modules share pybind11 or nanobind state.")] = Isolation()
    controls: Annotated[tuple[Control, ...], About("Variants that must fail, to prove that a cell sees a fault.")] = ()
    waivers: Annotated[tuple[Waiver, ...], About("Findings that the project accepts.")] = ()
    policy: Annotated[Policy, About("What `coimport gate` asks of the evidence.")] = Policy()

    @property
    def test_requirements(self) -> tuple[str, ...]:
        """What the exercises and the tests need installed."""
        uses_pytest = "pytest" in (self.test_command or "").split()
        return (*self.test_requires, "pytest") if uses_pytest else self.test_requires

    def excuse_for(self, module: str) -> str | None:
        return next((reason for pattern, reason in self.excused.items() if fnmatchcase(module, pattern)), None)


@dataclass(frozen=True)
class Project:
    root: Path
    file: Path | None
    config: Config
    given: frozenset[str] = frozenset()  # the keys that the file sets, like "peers" and "policy.depth"
