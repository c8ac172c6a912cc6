"""The built-in exercises and contracts, on the real wheels."""

import pytest

from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.attempts import Status
from coimport.model.results import Promise
from coimport.model.scenarios import Scenario
from coimport.model.targets import host_target
from coimport.peers.profiles import load_profiles
from coimport.probe.prober import Prober
from coimport.release.contracts import run_contracts
from coimport.scan.inventory import read_environment

HOST = host_target()


def installed(name):
    peer = load_profiles().peer(name, HOST.platform, HOST.arch)
    if peer.absent:
        pytest.skip(peer.absent)
    environment = provide_environment(find_interpreter(HOST.platform, None), peer.install)
    return peer, Prober(environment), read_environment(environment.site_dirs, HOST.platform)


@pytest.mark.parametrize("name", ["onnxruntime", "tensorrt-lean"])
def test_an_exercise_passes_and_throws_from_native_code(name):
    peer, prober, inventory = installed(name)
    exercise = load_profiles().exercise_for(peer.modules[0], [each.name for each in inventory.distributions])
    attempt = prober.run(Scenario(peer.modules, (exercise,)))
    assert attempt.status is Status.PASS, attempt.output
    assert any(raised.startswith("IndexError") for step in attempt.steps for raised in step.raised)


def test_onnxruntime_keeps_its_contracts_with_a_model_that_we_did_not_write():
    _, prober, inventory = installed("onnxruntime")
    sigmoid = prober.locate("onnxruntime/datasets/sigmoid.onnx")
    records, findings, gaps = run_contracts(prober, inventory, load_profiles(), names=None, models=[sigmoid])
    assert (findings, gaps) == ([], [])
    assert [record.outcome for record in records] == [Promise.KEPT] * 6
    assert [record.detail for record in records[:4]] == ["computed the right values"] * 4
    assert records[-1].part == "sigmoid.onnx, session"
