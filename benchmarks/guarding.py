"""The target for the teardown guard."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.measure import Row, medians, ratio_row
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.attempts import Status
from coimport.model.scenarios import Exercise, Experiment, Scenario
from coimport.model.targets import host_target
from coimport.probe.instruments.teardown_guard import INSTRUMENT
from coimport.probe.prober import Prober

NO_GUARD = Experiment("without the guard", variables=(("COIMPORT_GUARD", ""),))
SESSION = """
from onnxruntime.datasets import get_example
session = onnxruntime.InferenceSession(get_example("sigmoid.onnx"))
"""


def guarded_scenario(_scratch: Path) -> Iterator[Row]:
    target = host_target()
    environment = provide_environment(find_interpreter(target.platform, target.python), ["onnxruntime", "pyarrow"])
    prober = Prober(replace(environment, variables={"ORT_DISABLE_TELEMETRY": "1"}))
    scenario = Scenario(("onnxruntime", "pyarrow.compute"), (Exercise("onnxruntime", SESSION),))

    def run(scenario: Scenario, *, is_guarded: bool) -> None:
        attempt = prober.run(scenario)
        reading = INSTRUMENT.reading(attempt)
        if attempt.status is not Status.PASS or not reading or reading.has_begun != is_guarded:
            raise SystemExit(f"the scenario did not run as planned: {attempt.detail or reading}")

    guarded, plain = medians(
        lambda: run(scenario, is_guarded=True),
        lambda: run(replace(scenario, experiment=NO_GUARD), is_guarded=False),
        rounds=41,
    )
    yield ratio_row("ONNX Runtime and pyarrow under the teardown guard", guarded, "without it", plain, 1.05)
