import ast
import re

import pytest

from coimport.errors import UsageError
from coimport.model.plans import Peer
from coimport.model.targets import Platform
from coimport.peers.profiles import load_profiles
from helpers.tools import REPOSITORY

BUILTIN = load_profiles()


def peer(requirement, profiles=BUILTIN):
    return profiles.peer(requirement, Platform.LINUX, "x86_64")


@pytest.mark.parametrize(
    ("requirement", "install", "module"),
    [
        ("onnxruntime>=1.20", ["onnxruntime>=1.20"], "onnxruntime"),
        ("TensorRT_Lean", ["tensorrt-lean-cu13-bindings", "tensorrt-lean-cu13-libs"], "tensorrt_lean_bindings"),
        ("tensorrt==10.13.*", ["tensorrt-cu13-bindings==10.13.*", "tensorrt-cu13-libs==10.13.*"], "tensorrt_bindings"),
        ("tensorrt<10.13", ["tensorrt-cu12-bindings<10.13", "tensorrt-cu12-libs<10.13"], "tensorrt_bindings"),
        ("tensorrt>11", ["tensorrt-cu13-bindings>11", "tensorrt-cu13-libs>11"], "tensorrt_bindings"),
        ("tensorrt==8.5.3.1", ["tensorrt==8.5.3.1", "nvidia-cudnn-cu11<9"], "tensorrt"),
        ("tensorrt-rtx-cu12-bindings", ["tensorrt-rtx-cu12-bindings"], "tensorrt_rtx_bindings"),
        ("tensorrt @ file:///trt.whl", ["tensorrt @ file:///trt.whl"], "tensorrt"),
    ],
)
def test_a_name_becomes_the_wheels_behind_it(requirement, install, module):
    assert (peer(requirement).install, peer(requirement).modules) == (tuple(install), (module,))


def test_a_marker_reaches_every_wheel():
    assert [each.partition("; ")[2] for each in peer("tensorrt-lean; os_name=='nt'").install] == ['os_name == "nt"'] * 2


def test_a_distribution_without_a_profile_is_itself():
    assert peer("SciPy>=1.15") == Peer("scipy", ("SciPy>=1.15",))
    assert BUILTIN.modules_of("onnxruntime-extensions") == BUILTIN.modules_of("tensorrt-lean-cu13-libs") == ()
    assert BUILTIN.exercise_for("scipy", ["scipy"]) is None
    with pytest.raises(UsageError, match="not a requirement"):
        peer("scipy=>1")


def test_an_absence_is_declared():
    absent = BUILTIN.peer("tensorrt-lean", Platform.MACOS, "arm64")
    assert (absent.install, absent.absent, absent.declared) == ((), "TensorRT has no macOS build", True)


def test_the_installed_distribution_picks_the_exercise():
    assert "WebGpu" in BUILTIN.exercise_for("onnxruntime", ["onnxruntime-webgpu"]).source
    assert BUILTIN.exercise_for("onnxruntime", ["onnxruntime-openvino"]) == BUILTIN.exercise_for(
        "onnxruntime", ["onnxruntime"]
    )


def test_a_metapackage_and_its_bindings_are_held_to_a_contract_once():
    duties = list(BUILTIN.duties(["tensorrt", "tensorrt-cu13-bindings"]))
    assert sorted(duty.contract.name for duty in duties) == list(BUILTIN.contract_names())


def test_every_script_is_python_3_8():
    sources = []
    for profile in BUILTIN.profiles:
        sources += [module.exercise for module in profile.modules]
        sources += [contract.script for contract in profile.contracts]
    assert len(sources) > len(BUILTIN.profiles) > 0
    for source in sources:
        assert ast.parse(source, feature_version=(3, 8)).body


def test_the_profile_in_the_docs_loads_as_saved_on_windows(tmp_path):
    page = (REPOSITORY / "docs/how-to/add-a-peer.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"```\w+\n# peers/(\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    profiles = load_profiles([tmp_path / "scipy.toml"])
    assert peer("scipy", profiles).modules == ("scipy.spatial",)
    assert "scipy.spatial" in profiles.exercise_for("scipy.spatial", ["scipy"]).source


def test_a_users_profile_replaces_ours(tmp_path):
    (tmp_path / "a.toml").write_text('name = "tensorrt-lean"\n[modules.mine]\n[absent]\nlinux-aarch64 = "none"')
    profiles = load_profiles([tmp_path / "a.toml"])
    assert peer("tensorrt-lean", profiles) == Peer("tensorrt-lean", ("tensorrt-lean",), ("mine",))
    assert profiles.peer("tensorrt-lean", Platform.LINUX, "aarch64").absent == "none"


@pytest.mark.parametrize(
    ("text", "complaints"),
    [
        ("name = ", ["not valid TOML"]),
        ("", ["name is missing", "modules is missing"]),
        (
            'name = "a>1"\nmodule = 1\nabsent = 3',
            ["leave any version out", "did you mean 'modules'", "must be a table"],
        ),
        ('name = "a"\n[modules.a.b]', ['[modules."a.b"]']),
        ('name = "a"\n[modules.a-b]\nexercise = "gone.py"', ["not an import name", "gone.py"]),
        ('name = "a"\n[modules.a]\n[absent]\nmac = "no"', ["did you mean 'macos'"]),
        ('name = "a"\n[[install]]\nversions = "new"\nneeds = ["b=>1"]', ["version range", "wheels is missing", "b=>1"]),
        ('name = "a"\n[contracts.c]\nmodels = []\nscript = [1]', ["promise is missing", "one of", "must be a string"]),
    ],
)
def test_every_mistake_is_reported_at_once(tmp_path, text, complaints):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(UsageError) as caught:
        load_profiles([tmp_path / "a.toml"])
    assert [each for each in ["a.toml", *complaints] if each not in caught.value.message] == []
