"""Records real runs of a few compiled faults, for tests/engine/test_recorded_runs.py. It needs Linux and g++."""

import json
import sys
import tempfile
from pathlib import Path

from coimport.engine.examination import examine
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.codec import encode
from coimport.model.scenarios import Ending, Scenario
from coimport.model.targets import host_target
from coimport.probe.prober import Prober
from coimport.scan.inventory import read_environment
from coimport.support import cache

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from helpers import recorded
from helpers.native import library, package
from helpers.tools import REPOSITORY

CRASH = "*(volatile int *) 0 = 1;"
EVERY_FIFTH_TIME = """
FILE *counter = fopen("COUNTER", "a");
fputc(0, counter);
long run = ftell(counter);
fclose(counter);
if (run % 5 == 0)
"""


def on_load(code):
    return f"static struct Early {{ Early() {{ {code} }} }} early;"


def at_exit(code):
    return f"static struct Late {{ ~Late() {{ {code} }} }} late;"


# The source of alpha's library, and of beta's.
FAULTS = {
    "healthy": ("", ""),
    "clash": (on_load('setenv("SOLVER_MODE", "fast", 1);'), on_load(f'if (getenv("SOLVER_MODE")) {CRASH}')),
    "fails-alone": (on_load("abort();"), ""),
    "crash-at-exit": (at_exit(CRASH), ""),
    "now-and-then": (on_load(f"{EVERY_FIFTH_TIME} {CRASH}"), ""),
    "peers-crash-at-exit": ("", at_exit(CRASH)),
}


class Recorder(Prober):
    """Keeps each scenario's statuses in turn, and one run for each status."""

    def __init__(self, environment):
        super().__init__(environment)
        self.jobs = 1
        self.scenarios = {}

    def judge(self, scenario, recording):
        attempt = super().judge(scenario, recording)
        if scenario.is_trace:
            return attempt
        logs = {}
        for path in sorted((recording.folder / "logs").iterdir()):
            logs[path.name] = self.without_own_paths(path.read_text("utf-8"), recording).split("\n")
        output = self.without_own_paths(recording.exit.output, recording)
        exit = {"code": recording.exit.code, "crash": recording.exit.crash, "output": output}
        saved = self.scenarios.setdefault(recorded.key_of(scenario), {"statuses": "", "runs": {}})
        saved["statuses"] = f"{saved['statuses']} {attempt.status}".strip()
        saved["runs"].setdefault(attempt.status, {"exit": exit, "logs": logs})
        return attempt

    def without_own_paths(self, text, recording):
        places = {
            self.environment.site_dirs[0]: recorded.SITE,
            self.environment.root: "/environment",
            recording.folder: "/run",
            cache.folder("bytecode"): "/cache/bytecode",
            REPOSITORY / "matrix": "/tool",
            Path(sys.base_prefix): recorded.PYTHON,
        }
        for folder, name in places.items():
            text = text.replace(str(folder.resolve()), str(name)).replace(str(folder), str(name))
        return text


def record(sources, folder):
    wheels = []
    for name, source in zip(("alpha", "beta"), sources, strict=True):
        binary = library(folder, f"lib{name}", source.replace("COUNTER", str(folder / "counter")))
        wheels.append(str(package(folder, name, libraries=[binary])))
    here = host_target()
    environment = provide_environment(find_interpreter(here.platform, here.python, here.arch, here.libc), wheels)
    inventory = read_environment(environment.site_dirs, here.platform)
    recorder = Recorder(environment)
    examine(recorder, recorded.release_request(inventory))
    examine(recorder, recorded.check_request(inventory))
    # Whatever the engine asked for today, a change to it may ask for any of these.
    for order in (("alpha",), ("beta",), ("alpha", "beta"), ("beta", "alpha")):
        for ending in (Ending.ALIVE, Ending.ABRUPT):
            if recorded.key_of(Scenario(order, ending=ending)) not in recorder.scenarios:
                recorder.run(Scenario(order, ending=ending))
    return {"python": here.python, "inventory": encode(inventory), "scenarios": recorder.scenarios}


if __name__ == "__main__":
    recorded.FOLDER.mkdir(exist_ok=True)
    for fault in sys.argv[1:] or FAULTS:
        with tempfile.TemporaryDirectory() as scratch:
            text = json.dumps(record(FAULTS[fault], Path(scratch)), indent=1)
        (recorded.FOLDER / f"{fault}.json").write_text(f"{text}\n", "utf-8")
