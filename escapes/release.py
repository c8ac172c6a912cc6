"""A generated release: its shape, its wheels, and the users' programs that show whether it works."""

import platform
import random
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from escapes import binaries

PYTHON = f"cp3{sys.version_info.minor}"
PLATFORM = f"manylinux_2_28_{platform.machine()}"
# A fault says this as it strikes, so that the oracle cannot take a mistake of the generator's for one.
LAST_WORDS = "the planted fault struck"
# `events` is the state that native packages share in a real process, and `hooks` is code of one that another runs.
_PREAMBLE = """\
import os, sys
events, hooks = sys.__dict__.setdefault("native_state", ([], []))
def work():
    events.append("{top} worked")
    return True
"""
_ENDING = """
events.append("{name}")
[hook() for hook in hooks]
"""


def native_module(name: str, script: str = "", *, calls: str = "", rpath: str = "") -> bytes:
    whole = _PREAMBLE.format(top=name.partition(".")[0]) + script + _ENDING.format(name=name)
    return binaries.module(name.rpartition(".")[2], whole, calls=calls, rpath=rpath)


@dataclass
class Wheel:
    name: str
    files: dict[str, str | bytes] = field(default_factory=dict)
    version: str = "3.0"
    tag: str = f"{PYTHON}-{PYTHON}-{PLATFORM}"
    requires: list[str] = field(default_factory=list)
    requires_python: str = ""

    def put_module(self, name: str, script: str = "", *, calls: str = "", rpath: str = "") -> None:
        self.files[module_path(name)] = native_module(name, script, calls=calls, rpath=rpath)

    def add_code(self, package: str, code: str) -> None:
        path = f"{package}/__init__.py"
        self.files[path] = f"{self.files.get(path, '')!s}{code}\n"


def module_path(name: str) -> str:
    return name.replace(".", "/") + ".abi3.so"


def partner_wheel(name: str, version: str = "3.0") -> Wheel:
    """Make a healthy package with one native module, for any Python."""
    wheel = Wheel(name, version=version, tag=f"cp38-abi3-{PLATFORM}")
    wheel.add_code(name, f"VERSION = {version!r}\nfrom ._native import work")
    wheel.put_module(f"{name}._native")
    return wheel


@dataclass(frozen=True)
class Program:
    """What a user runs, with these wheels installed in this order."""

    source: str
    installed: list[Wheel]
    sign: str = LAST_WORDS  # in the output of a run that fails as it is meant to
    python: str = ""  # like "3.10"; empty for this one
    tries: int = 1


@dataclass(frozen=True)
class Shape:
    modules: int
    packages: int
    peers: int
    dependencies: int
    work: str  # "imports only", "exercises" or "tests"
    is_eager: bool  # whether a package imports its native modules itself

    @classmethod
    def draw(cls, chance: random.Random) -> "Shape":
        return cls(
            modules=chance.choice([1, 1, 2, 3, 4, 7, 8]),
            packages=chance.choice([1, 1, 2]),
            peers=chance.choice([1, 1, 2]),
            dependencies=chance.choice([0, 0, 1]),
            work=chance.choice(["imports only", "exercises", "tests"]),
            is_eager=chance.random() < 0.3,
        )

    def __str__(self) -> str:
        kind = "eager" if self.is_eager else "lazy"
        counts = f"packages {self.packages}, peers {self.peers}, dependencies {self.dependencies}"
        return f"{kind} modules {self.modules}, {counts}, {self.work}"


class Release:
    """Healthy as it is made. A kind of release then changes it, and adds the programs that show the outcome."""

    def __init__(self, shape: Shape, chance: random.Random, folder: Path) -> None:
        self.shape, self.chance, self.folder = shape, chance, folder
        self.details: list[str] = []
        self.programs: list[Program] = []

        self.peers = [partner_wheel(name) for name in ("peer_a", "peer_b")[: shape.peers]]
        self.dependencies = [partner_wheel("needed")][: shape.dependencies]
        self.index = [*self.peers, *self.dependencies]
        self.wheel = Wheel("ours", requires=[dependency.name for dependency in self.dependencies])
        self.wheels = [self.wheel]

        packages = ("ours", "ours_extras")[: shape.packages]
        self.modules = [f"{packages[number % len(packages)]}._m{number}" for number in range(shape.modules)]
        self.victim = chance.choice(self.modules)
        for package in packages:
            self.wheel.add_code(package, "")
        for name in self.modules:
            self.wheel.put_module(name)
            if shape.is_eager:
                self.wheel.add_code(name.partition(".")[0], f"import {name}")

        self.config: dict[str, Any] = {"peers": [peer.name for peer in self.peers], "exercises": {}}
        self.project: dict[str, str | bytes] = {}  # the source tree, and whatever else only the build machine has
        self.variables: dict[str, str] = {}  # of the build machine
        for peer in self.peers:
            self.add_exercise(peer.name, f"{peer.name}.work()")
        if shape.work == "exercises":
            self.add_exercise(self.victim, f"{self.victim}.work()")
        if shape.work == "tests":
            self.config["test-command"] = "python {project}/tests/check.py"
            self.project["tests/check.py"] = f"import {', '.join(self.modules)}\n{self.victim}.work()\n"

    def add_exercise(self, module: str, source: str) -> None:
        self.config["exercises"][module] = f"exercises/{module}.py"
        self.project[f"exercises/{module}.py"] = source + "\n"

    @property
    def alone(self) -> list[Wheel]:
        return [*self.dependencies, self.wheel]

    @property
    def everything(self) -> list[Wheel]:
        return [*self.peers, *self.alone]
