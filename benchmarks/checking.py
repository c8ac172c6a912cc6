"""The targets for `coimport check`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, medians, program, ratio_row, run
from coimport.commands.selection import with_profiles
from coimport.engine.links import linked_pairs
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.install.requirements import Requirements
from coimport.model.targets import host_target
from coimport.peers.profiles import load_profiles
from coimport.scan.inventory import read_environment

HEALTHY = ("onnxruntime", "tensorrt-lean", "scipy")
POPULAR = (
    *("numpy", "pyyaml", "lxml", "scipy", "pandas", "pyarrow", "pillow", "matplotlib", "scikit-learn", "h5py"),
    *("onnxruntime", "opencv-python-headless", "duckdb", "grpcio", "cryptography", "pydantic-core", "orjson"),
    *("pyzmq", "shapely", "psutil", "regex", "msgpack", "zstandard", "lz4", "ujson", "greenlet", "cffi"),
    *("markupsafe", "contourpy", "kiwisolver"),
)


def check(*arguments: str | Path, scratch: Path) -> Any:
    run(program("coimport"), "check", *arguments, "--json", scratch / "result.json")
    return json.loads((scratch / "result.json").read_bytes())


def healthy_check(scratch: Path) -> Iterator[Row]:
    """The yardstick makes the same imports and exercises with plain `python -c`, with its bytecode cached too."""
    target, profiles = host_target(), load_profiles()
    environment = provide_environment(
        find_interpreter(target.platform, None), with_profiles(Requirements.of(HEALTHY), target, profiles)
    )
    installed = [each.name for each in read_environment(environment.site_dirs, target.platform).distributions]
    scripts = []
    for record in check(*HEALTHY, scratch=scratch)["scenarios"]:
        exercises = filter(None, (profiles.exercise_for(module, installed) for module in record["exercised"]))
        imports = [f"import {module}" for module in record["order"]]
        scripts += ["\n".join(["coimport_note = print", *imports, *(each.source for each in exercises)])] * record[
            "runs"
        ]
    bytecode = {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    whole, bare = medians(
        lambda: check(*HEALTHY, scratch=scratch),
        lambda: [run(environment.python, "-c", script, env=bytecode) for script in scripts],
        rounds=3,
    )
    yield ratio_row("A healthy `check` of ORT, TRT and scipy", whole, f"its {len(scripts)} processes, bare", bare, 1)


def process_growth(scratch: Path) -> Iterator[Row]:
    counts = {}
    for size in (3, 30):
        env = scratch / str(size)
        run(program("uv"), "venv", "--python", sys.executable, env)
        run(program("uv"), "pip", "install", "--python", env, *POPULAR[:size])
        result = check("--env", env, scratch=scratch)
        counts[size] = sum(record["runs"] for record in result["scenarios"])
    inventory = read_environment(list(env.glob("lib/*/site-packages")), host_target().platform)
    pairs, modules = len(linked_pairs(inventory)), len(result["modules"])
    limit = counts[3] * modules // 3 + 2 * pairs
    yield Row(
        f"`check --env` on {modules} native packages",
        f"{counts[30]} processes",
        f"3 packages, {counts[3]} processes",
        f"{pairs} linked pairs",
        f"at most {limit}: linear, plus 2 a pair",
        counts[30] <= limit,
    )
