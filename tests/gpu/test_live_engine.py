"""A sample project beside a live TensorRT-RTX engine. Needs Linux, a GPU and a driver for CUDA 13: `-m gpu`.

Where no index can be reached, set COIMPORT_GPU_PYTHON to an interpreter that has PACKAGES and the wheel that
`coimport build fixtures/shared-internals` makes.
"""

import json
import os
from pathlib import Path

import pytest

from coimport.peers.onnx.generate import two_heads_model
from helpers.tools import REPOSITORY, coimport

pytestmark = pytest.mark.gpu

# Newer releases refuse compute capability 9.0.
PACKAGES = ["tensorrt-rtx-cu13-bindings==1.4.0.76", "tensorrt-rtx-cu13-libs==1.4.0.76", "onnxruntime"]
PROJECT = REPOSITORY / "fixtures" / "shared-internals"
SAMPLE, TENSORRT = "fixture_internals._core", "tensorrt_rtx_bindings"
ENGINE = Path(__file__).with_name("live_engine.py").read_text("utf-8")
# Exit handlers run last in, first out: the block is freed, and then `time` writes into it. Bare, that exits with 0.
SILENT_WRITE = """
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
block = libc.malloc(64)
libc.__cxa_atexit(libc.time, ctypes.c_void_p(block + 32), None)
libc.__cxa_atexit(libc.free, ctypes.c_void_p(block), None)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The arguments that tell `coimport check` where the packages are."""
    if python := os.environ.get("COIMPORT_GPU_PYTHON"):
        return ["--env", python]
    out = tmp_path_factory.mktemp("sample")
    built = coimport("build", PROJECT, "--out", out)
    assert built.code == 0, built.text
    return [out, *PACKAGES]


def check_beside_engine(installed, folder, exercise):
    """Run `coimport check`. The result's `journal` has a row for each process in which the engine ran."""
    model, journal = folder / "model.onnx", folder / "journal"
    model.write_bytes(two_heads_model())
    journal.touch()
    (folder / "exercise.py").write_text(exercise)
    ran = coimport(
        "check",
        *installed,
        f"--import={SAMPLE}",
        f"--import={TENSORRT}",
        f"--exercise={SAMPLE}={PROJECT / 'exercise.py'}",
        f"--exercise={TENSORRT}={folder / 'exercise.py'}",
        "--timeout=180",
        env={"LIVE_ENGINE_MODEL": str(model), "LIVE_ENGINE_JOURNAL": str(journal)},
    )
    ran.journal = [json.loads(line) for line in journal.read_text().splitlines()]
    print(ran.text, *ran.journal, sep="\n")
    return ran


def test_the_sample_lives_beside_an_engine_in_both_orders(installed, tmp_path):
    ran = check_beside_engine(installed, tmp_path, ENGINE)
    assert ran.code == 0
    assert "fixture-internals" not in json.dumps(ran.result["findings"])  # the two peers' common id is a warning
    orders = [row["imports"] for row in ran.journal]
    assert [SAMPLE, TENSORRT] in orders
    assert [TENSORRT, SAMPLE] in orders
    assert ran.journal[0]["bindings"] == [["input", "in", "float", [1, 16]], ["output", "out", "float", [1, 5]]]


def test_the_teardown_guard_still_sees_with_an_engine_alive(installed, tmp_path):
    ran = check_beside_engine(installed, tmp_path, ENGINE + SILENT_WRITE)
    assert ran.journal
    assert ran.code == 1
    assert ran.first["phase"] == "unload"
