"""The yardstick of several rows: a result's scenarios, run one after another by plain Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.measure import run
from coimport.commands.selection import with_profiles
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.install.requirements import Requirements
from coimport.model.targets import host_target
from coimport.peers.profiles import load_profiles
from coimport.scan.inventory import read_environment


class BareScenarios:
    """The same imports and exercises with `python -c`, whose bytecode is cached too."""

    def __init__(
        self, requirements: Sequence[str], scenarios: Sequence[Any], scratch: Path, own: Mapping[str, str] | None = None
    ) -> None:
        target, profiles = host_target(), load_profiles()
        wanted = with_profiles(Requirements.of(requirements), target, profiles)
        environment = provide_environment(find_interpreter(target.platform, None), wanted)
        installed = [each.name for each in read_environment(environment.site_dirs, target.platform).distributions]

        def exercise(module: str) -> str:
            known = profiles.exercise_for(module, installed)
            return known.source if known else (own or {})[module]

        self._python, self._variables = environment.python, {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
        self.scripts: list[str] = []
        for record in scenarios:
            imports = [f"import {module}" for module in record["order"]]
            script = "\n".join(["coimport_note = print", *imports, *map(exercise, record["exercised"])])
            self.scripts += [script] * record["runs"]

    def __call__(self) -> None:
        for script in self.scripts:
            run(self._python, "-c", script, env=self._variables)

    def __str__(self) -> str:
        return f"its {len(self.scripts)} processes, bare"
