"""Replays the logs and exits of real runs through the real parser, judge and engine.

`tools/record_runs.py` makes the recordings. Each is of two wheels, alpha and beta.
"""

import contextlib
import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from coimport.engine.describe import describe
from coimport.engine.request import Package, Request, Role
from coimport.hosts.base import Exit
from coimport.model.binaries import Inventory
from coimport.model.codec import decode
from coimport.model.environments import Environment, Interpreter
from coimport.model.targets import Depth, Platform, Target
from coimport.probe.prober import Prober, Recording
from helpers.tools import REPOSITORY

FOLDER = REPOSITORY / "tests" / "engine" / "recorded"
SITE, PYTHON = Path("/site-packages"), Path("/python")


def check_request(inventory, **options):
    return Request(inventory, imports=("alpha", "beta"), **options)


def release_request(inventory, **options):
    """Alpha is the release, and beta its peer."""
    roles = {"alpha": Role.SUBJECT, "beta": Role.PEER}
    packages = [Package(distribution, roles[distribution.name]) for distribution in inventory.distributions]
    return Request(inventory, tuple(packages), **options)


def key_of(scenario):
    """Name a scenario by what can change its outcome in these recordings."""
    words = [*scenario.order, f"ending={scenario.ending}", *scenario.instruments]
    if scenario.experiment:
        words.append(scenario.experiment.title)
    return "; ".join(words)


class Replayer(Prober):
    """Starts no process. A scenario's runs go as they went, over and over."""

    def __init__(self, fault):
        saved = json.loads((FOLDER / f"{fault}.json").read_text("utf-8"))
        self.inventory, self.scenarios = decode(Inventory, saved["inventory"]), saved["scenarios"]
        self.runs = Counter()
        interpreter = Interpreter(Target(Platform.LINUX, "x86_64", saved["python"]), PYTHON, Depth.NATIVE)
        super().__init__(Environment(interpreter, PYTHON, PYTHON, (SITE,), PYTHON))
        self.jobs = 1

    @contextlib.contextmanager
    def record(self, scenario, timeout=None):
        key = key_of(scenario)
        if key not in self.scenarios:  # so a new rule's experiment cures nothing here
            key = key_of(replace(scenario, experiment=None, instruments=()))
        assert key in self.scenarios, f"`{describe(scenario)}` was not recorded: run tools/record_runs.py"
        statuses = self.scenarios[key]["statuses"].split()
        run = self.scenarios[key]["runs"][statuses[self.runs[key] % len(statuses)]]
        self.runs[key] += 1
        with tempfile.TemporaryDirectory() as folder:
            logs = Path(folder, "logs")
            logs.mkdir()
            for name, lines in run["logs"].items():
                (logs / name).write_text("\n".join(lines), "utf-8")
            yield Recording(Exit(**run["exit"]), Path(folder))
