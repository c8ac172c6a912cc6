"""What `check` is asked to do with the packages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from coimport.engine.named import require_module_name
from coimport.errors import UsageError
from coimport.model.config import Config
from coimport.model.scenarios import Ending, Scenario


@dataclass(frozen=True)
class CheckOptions:
    imports: tuple[str, ...] = ()
    exercises: Mapping[str, Path] = field(default_factory=dict)
    preload: tuple[Path, ...] = ()
    repeat: int = Config.repeat
    timeout: float = Config.timeout
    endings: tuple[Ending, ...] = Config.endings
    unload: tuple[str, ...] = ()
    contracts: bool = False
    models: tuple[Path, ...] = ()
    profiles: tuple[Path, ...] = ()
    diagnose: bool = True  # False: say only whether it fails, and whether alone
    fix: Path | None = None

    def __post_init__(self) -> None:
        if self.repeat < 1 or not 0 < self.timeout < 1e6:
            raise UsageError("--repeat and --timeout must be above zero", "Give a number of runs, and of seconds.")
        for module in self.imports:
            require_module_name(module)

    def flags_for(self, scenario: Scenario) -> list[str]:
        """List the arguments with which `check` runs `scenario` again."""
        flags = []
        for module in scenario.order:
            flags += ["--import", module]
        for exercise in scenario.exercises:
            if exercise.path:
                flags += ["--exercise", f"{exercise.module}={self.exercises.get(exercise.module, exercise.path)}"]
        for path in self.preload:
            flags += ["--preload", str(path)]
        for path in self.profiles:
            flags += ["--profile", str(path)]
        if scenario.unload:
            flags += ["--unload", scenario.unload]
        if scenario.ending is Ending.DAEMON:
            flags += ["--ending", scenario.ending]
        if self.repeat != Config.repeat:
            flags += ["--repeat", str(self.repeat)]
        if self.timeout != Config.timeout:
            flags += ["--timeout", f"{self.timeout:g}"]
        return flags
