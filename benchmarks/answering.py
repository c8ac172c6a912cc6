"""How soon `coimport why --fix` prints the cause, beside the command that dies."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.checking import CLASHING, environment_with
from benchmarks.measure import Row, program, ratio_row, run, seconds

ROUNDS = 3
FORKS = """
import os, sys, onnxruntime
from onnxruntime.datasets import get_example

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 4
session = onnxruntime.InferenceSession(get_example("mul_1.onnx"), options)
if os.fork() == 0:
    sys.exit()
assert os.wait()[1] == 0
"""
IMPORTS_AGAIN = """
import sys
from unittest import mock

for _ in range(2):
    with mock.patch.dict(sys.modules):
        import pydantic
"""
# The error's own words prove the first cause. The others each take an experiment.
CASES = (
    ("scipy beside highspy", CLASHING, "import scipy.optimize, highspy", "type-registered-twice"),
    ("a fork after ONNX Runtime", ["onnxruntime==1.23.2"], FORKS, "fork-after-threads"),
    ("pydantic imported twice", ["pydantic==2.3.0"], IMPORTS_AGAIN, "initialised-twice"),
)


def time_to_the_cause(scratch: Path) -> Iterator[Row]:
    for title, requirements, source, rule in CASES:
        python, app = environment_with(requirements, scratch / rule) / "bin" / "python", scratch / "app.py"
        app.write_text(source)
        bare, answered = [], []
        for _ in range(ROUNDS + 1):  # the first round is the warm-up
            bare.append(seconds(lambda: run(python, app, ok=1)))  # noqa: B023 (it is called at once)
            answered.append(_seconds_until(f"error[{rule}]", ["--fix", scratch / "fix", "--", python, app]))
        work = f"`why --fix` up to the printed cause: {title}"
        yield ratio_row(work, statistics.median(answered[1:]), "the bare command", statistics.median(bare[1:]), 12)


def _seconds_until(heading: str, arguments: list[str | Path]) -> float:
    """Run `why` until it prints a line that starts with `heading`, and stop it there."""
    started = time.perf_counter()
    command = [program("coimport"), "why", *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout or ():
            if line.startswith(heading):
                elapsed = time.perf_counter() - started
                process.terminate()
                process.communicate()
                return elapsed
    raise SystemExit(f"{command} never printed {heading}")
