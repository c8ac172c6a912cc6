"""Interpreters, and the environments that they run."""

from dataclasses import dataclass
from pathlib import Path

from coimport.model.targets import Depth, Target


@dataclass(frozen=True)
class Interpreter:
    target: Target
    executable: Path
    depth: Depth


@dataclass(frozen=True)
class Environment:
    interpreter: Interpreter
    root: Path
    python: Path
    site_dirs: tuple[Path, ...]
    scripts: Path
    variables: tuple[tuple[str, str], ...] = ()  # for every process that is started in it
