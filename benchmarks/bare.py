"""The yardstick of several rows: a result's scenarios, run one after another by plain Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.measure import run
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.install.requirements import Requirements
from coimport.model.targets import host_target
from coimport.peers.profiles import load_profiles
from coimport.plan.selection import with_profiles
from coimport.scan.inventory import read_environment


class BareScenarios:
    """The same imports and exercises with `python -c`, whose bytecode is cached too."""

    def __init__(
        self, requirements: Sequence[str], scenarios: Sequence[Any], scratch: Path, own: Mapping[str, str] | None = None
    ) -> None:
        target, self._profiles = host_target(), load_profiles()
        wanted = with_profiles(Requirements.of(requirements), target, self._profiles)
        environment = provide_environment(find_interpreter(target.platform, None), wanted)
        inventory = read_environment(environment.site_dirs, target.platform)
        self._installed = [distribution.name for distribution in inventory.distributions]
        self._own = own or {}
        self._python = environment.python
        self._variables = {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode"), "ORT_DISABLE_TELEMETRY": "1"}
        self.scripts: list[str] = []
        for record in scenarios:
            self.scripts += [self._script(record)] * record["runs"]

    def _script(self, record: Any) -> str:
        program = record.get("program") or {}
        early = program.get("works_first", [])
        lines = ["coimport_note = print"]
        for modules in (early, [module for module in record["order"] if module not in early]):
            lines += [f"import {module}" for module in modules]
            for module in record["exercised"]:
                if (module in early) == (modules is early):
                    lines.append(self._exercise(module))
        if program.get("forks"):
            lines.append("import os\nif not os.fork():\n    os._exit(0)\nos.wait()")
        return "\n".join(lines)

    def _exercise(self, module: str) -> str:
        known = self._profiles.exercise_for(module, self._installed)
        return known.source if known else self._own[module]

    def __call__(self) -> None:
        for script in self.scripts:
            run(self._python, "-c", script, env=self._variables)

    def __str__(self) -> str:
        return f"its {len(self.scripts)} processes, bare"
