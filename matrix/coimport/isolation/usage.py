"""What a project's config says about how its wheel is used, on one target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from coimport.model.scenarios import Exercise
from coimport.model.targets import Target
from coimport.peers.profiles import Profiles, load_profiles


@dataclass(frozen=True)
class Usage:
    root: Path = Path()
    peers: tuple[str, ...] = ()  # requirements
    profiles: Profiles = field(default_factory=load_profiles)
    exercises: tuple[Exercise, ...] = ()
    timeout: float = 60.0
    test_command: str | None = None
    test_requires: tuple[str, ...] = ()
    test_timeout: float = 1800.0


UsageOn = Callable[[Target], Usage]
