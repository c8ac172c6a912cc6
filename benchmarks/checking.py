"""The targets for `coimport check`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bare import BareScenarios
from benchmarks.measure import Row, coimport, medians, ratio_row
from coimport.engine.links import linked_pairs
from coimport.install.uv import run_uv
from coimport.model.targets import host_target
from coimport.scan.inventory import read_environment

CLASHING = ("scipy==1.15.0", "highspy==1.9.0", "numpy==2.2.1")
FIXED = ("scipy==1.15.1", *CLASHING[1:])
HEALTHY = ("onnxruntime", "tensorrt-lean", "scipy")
POPULAR = (
    *("numpy", "pyyaml", "lxml", "scipy", "pandas", "pyarrow", "pillow", "matplotlib", "scikit-learn", "h5py"),
    *("onnxruntime", "opencv-python-headless", "duckdb", "grpcio", "cryptography", "pydantic-core", "orjson"),
    *("pyzmq", "shapely", "psutil", "regex", "msgpack", "zstandard", "lz4", "ujson", "greenlet", "cffi"),
    *("markupsafe", "contourpy", "kiwisolver"),
)


def environment_with(requirements: Sequence[str], folder: Path) -> Path:
    for arguments in (
        ("venv", "--python", sys.executable, folder),
        ("pip", "install", "--python", folder, *requirements),
    ):
        if (finished := run_uv(*arguments)).returncode:
            raise SystemExit(finished.tail())
    return folder


def healthy_check(scratch: Path) -> Iterator[Row]:
    bare = BareScenarios(HEALTHY, coimport("check", *HEALTHY)["scenarios"], scratch)
    whole, plain = medians(lambda: coimport("check", *HEALTHY), bare, rounds=3)
    yield ratio_row("A healthy `check` of ORT, TRT and scipy", whole, str(bare), plain, 1)


def failing_check(scratch: Path) -> Iterator[Row]:
    imports = ("--import", "scipy.optimize", "--import", "highspy")

    def diagnose() -> None:
        rules = [finding["rule"] for finding in coimport("check", *CLASHING, *imports, ok=1)["findings"]]
        if rules[:1] != ["type-registered-twice"]:
            raise SystemExit(f"check did not find the cause, but {rules}")

    failing, healthy = medians(diagnose, lambda: coimport("check", *FIXED, *imports), rounds=3)
    yield ratio_row("`check` of scipy 1.15.0 and highspy, up to the cause", failing, "with scipy 1.15.1", healthy, 3)


def process_growth(scratch: Path) -> Iterator[Row]:
    counts = {}
    for size in (3, 30):
        env = environment_with(POPULAR[:size], scratch / str(size))
        result = coimport("check", "--env", env)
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
