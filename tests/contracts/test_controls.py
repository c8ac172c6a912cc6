"""Each contract's own script catches a small native module that breaks it, and passes that module's fixed twin."""

import json
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from coimport import peers
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.results import Promise
from coimport.model.targets import host_target
from coimport.peers.profiles import load_profiles
from coimport.probe.prober import Prober
from coimport.release.contracts import run_contracts
from coimport.scan.inventory import read_environment
from helpers.tools import coimport, require_linux
from helpers.wheels import make_wheel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the control is compiled for Linux")

TOY = Path(__file__).with_name("toy")
SCRIPTS = Path(peers.__file__).parent / "builtin" / "standalone"
CONTRACTS = {
    "plugins": ("none", "trt", "trt_plugins"),
    "parsing": ("pooling", "trt", "trt_network", "trt_pooling"),
    "values": ("pooling", "ort", "ort_pooling"),
    "bindings": ("signatures", "trt", "trt_network", "signatures", "trt_signature"),
}


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    require_linux("gcc")
    folder, environments = tmp_path_factory.mktemp("toy"), {}
    for variant, flags in (("broken", ["-DBROKEN"]), ("fixed", [])):
        library, include = folder / f"{variant}.so", sysconfig.get_path("include")
        subprocess.run(["gcc", "-shared", "-fPIC", *flags, f"-I{include}", TOY / "native.c", "-o", library], check=True)
        wheel = make_wheel(folder / variant, "toy", {"toy/__init__.py": TOY / "api.py", "toy/_native.abi3.so": library})
        interpreter = find_interpreter(host_target().platform, None)
        environments[variant] = provide_environment(interpreter, [str(wheel), "numpy"])
    return environments


def write_profile(folder, models="none", *scripts, own=""):
    (folder / "own.py").write_text(own)
    files = json.dumps([*(str(SCRIPTS / f"{name}.py") for name in scripts), "own.py"])
    profile = folder / "toy.toml"
    profile.write_text(
        f'name = "toy"\n[modules.toy]\n[contracts.mine]\npromise = "it works"\nmodels = "{models}"\nscript = {files}'
    )
    return profile


def hold(environment, folder, *contract, own="", names=None):
    profile = write_profile(folder, *contract, own=own)
    inventory = read_environment(environment.site_dirs, host_target().platform)
    return run_contracts(Prober(environment), inventory, load_profiles([profile]), names=names)


def parts(records, outcome):
    return [record.part for record in records if record.outcome is outcome]


@pytest.mark.parametrize(
    ("contract", "broken", "detail"),
    [
        ("plugins", ["Gelu v1"], "SIGSEGV"),
        ("parsing", ["MaxPool 317 x 317", "AveragePool 317 x 317"], "SIGSEGV"),
        ("values", ["AveragePool 317 x 317"], "values are off"),
        ("bindings", ["generated model, engine"], "an extra output, out_before_shuffle"),
    ],
)
def test_a_control_is_caught_and_its_twin_passes(toys, tmp_path, contract, broken, detail):
    own = "trt_runtime = getattr(coimport_peer, 'Runtime')  # the toy's engine needs no GPU"
    records, (finding,), gaps = hold(toys["broken"], tmp_path, *CONTRACTS[contract], own=own)
    assert (parts(records, Promise.BROKEN), gaps) == (broken, [])
    assert parts(records, Promise.KEPT)
    assert (finding.rule, finding.severity) == ("contract-broken", "error")
    assert finding.culprits[0].file == "toy/_native.abi3.so"
    assert detail in finding.observations[0].detail
    assert "toy==1.0" in finding.reproduce

    records, findings, gaps = hold(toys["fixed"], tmp_path, *CONTRACTS[contract], own=own)
    assert ({record.outcome for record in records}, findings, gaps) == ({Promise.KEPT}, [], [])


def test_without_a_gpu_the_engine_is_not_run_and_never_kept(toys, tmp_path):
    own = "cuda_device = lambda major: None\ntrt.__version__ = '11'"
    records, findings, gaps = hold(toys["broken"], tmp_path, *CONTRACTS["bindings"], own=own)
    assert parts(records, Promise.NOT_RUN) == ["generated model, engine"]
    assert (findings, gaps) == ([], [])


@pytest.mark.parametrize(
    "script",
    [
        "def parts(): return ['a']\ndef check(part): raise KeyError(part)",
        "def parts(): return ['a']\ndef check(part): return 'fine', ''",
        "def parts(): return ['a']\ndef check(part): pass",
        "def check(part): return 'kept', ''",
        "import os; os.abort()",
        "not python",
    ],
)
def test_a_script_that_fails_is_a_gap_and_blames_nobody(toys, tmp_path, script):
    (record,), findings, (gap,) = hold(toys["fixed"], tmp_path, own=script)
    assert (record.outcome, findings) == (Promise.NOT_RUN, [])
    assert "could not be tried on toy 1.0" in gap.message


def test_a_part_that_exits_breaks_the_contract_and_a_fault_at_shutdown_does_not(toys, tmp_path):
    script = """
import atexit, os
def parts(): return ['exits', 'dies later']
def check(part):
    atexit.register(os.abort)
    return os._exit(0) if part == 'exits' else ('kept', '')
"""
    records, _, _ = hold(toys["fixed"], tmp_path, own=script)
    assert [record.outcome for record in records] == [Promise.BROKEN, Promise.KEPT]


def test_only_listed_contracts_run_and_one_that_no_peer_has_says_so(toys, tmp_path):
    (record,), findings, gaps = hold(toys["broken"], tmp_path, *CONTRACTS["plugins"], names=["layer-past-limit"])
    assert (record.contract, record.outcome, findings, gaps) == ("layer-past-limit", Promise.NOT_RUN, [], [])


def test_check_fails_on_a_broken_contract_and_its_command_shows_it_again(toys, tmp_path):
    profile = write_profile(tmp_path, *CONTRACTS["plugins"])
    arguments = ["check", "--env", toys["broken"].python, "--import", "toy", "--profile", profile]
    assert coimport(*arguments).code == 0
    ran = coimport(*arguments, "--contracts")
    assert (ran.code, ran.first["rule"]) == (1, "contract-broken")
    words = shlex.split(ran.first["reproduce"])[1:]
    assert "toy==1.0" in words  # no index has it, so the environment is named again
    assert coimport(*words, *arguments[1:3]).first["culprits"] == ran.first["culprits"]
