"""The settings of `[tool.coimport]`. Keys are the field names with hyphens; paths are relative to the config file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from coimport.model.scenarios import Ending, Phase
from coimport.model.targets import Depth, Platform, Toolchain


class Scope(StrEnum):
    MODULE = "module"
    WHEEL = "wheel"
    NONE = "none"


@dataclass(frozen=True)
class Isolation:
    scope: Scope = Scope.MODULE
    groups: tuple[tuple[str, ...], ...] = ()
    keep: tuple[str, ...] = ()
    auto_group: bool = True


@dataclass(frozen=True)
class Control:
    name: str
    project: str
    rule: str
    phases: tuple[Phase, ...] = ()  # empty: any
    isolation: Isolation = Isolation()
    config_settings: Mapping[str, str] = field(default_factory=dict)
    beside: tuple[str, ...] = ()  # peers; the control must fail beside each one
    partner: str | None = None  # a project, built without isolation, to fail beside instead
    platforms: tuple[Platform, ...] = ()  # empty: all
    toolchains: tuple[Toolchain, ...] = ()  # empty: all


@dataclass(frozen=True)
class Waiver:
    rule: str
    culprit: str
    reason: str


@dataclass(frozen=True)
class Policy:
    depth: Depth = Depth.NATIVE
    require_exercises: bool = False


@dataclass(frozen=True)
class Config:
    subjects: tuple[str, ...] = (".",)
    pythons: tuple[str, ...] = ()
    platforms: tuple[Platform, ...] = tuple(Platform)
    archs: Mapping[Platform, tuple[str, ...]] = field(default_factory=dict)
    toolchains: Mapping[Platform, tuple[Toolchain, ...]] = field(default_factory=dict)
    builder: str = "host"
    peers: tuple[str, ...] = ("onnxruntime", "tensorrt-lean")
    profiles: tuple[str, ...] = ()
    absent: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # peer -> cell globs where it has no wheel
    exercises: Mapping[str, str] = field(default_factory=dict)
    test_command: str | None = None
    test_requires: tuple[str, ...] = ()
    contracts: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    endings: tuple[Ending, ...] = (Ending.RELEASED, Ending.SYS_EXIT, Ending.UNCAUGHT)
    unload: tuple[str, ...] = ()
    repeat: int = 1
    timeout: float = 60.0
    isolation: Isolation = Isolation()
    controls: tuple[Control, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    policy: Policy = Policy()
