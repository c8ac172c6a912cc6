"""A cell passes only on a machine that was seen to catch each built-in fault."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import coimport as product
from coimport.hosts.wine import wine_environment
from helpers.native import HERE, TAGS, library, package
from helpers.tools import coimport, linux_only, require, write_files
from helpers.wheels import make_wheel

pytestmark = linux_only
WITHOUT_THE_GUARD = ["builtin:crash-on-import", "builtin:crash-at-exit", "builtin:child-crash", "builtin:hang"]


def damage_the_recorders(probe):
    for name in ("linux-x86_64.so", "linux-aarch64.so", "windows-x86_64.dll"):
        (probe / "recorder" / name).write_bytes(b"")


def leave_children_unwatched(probe):
    (probe / "standalone" / "startup.py").write_text("")


def skip_shutdown(probe):
    with (probe / "standalone" / "watcher.py").open("a") as watcher:
        watcher.write("\natexit.register(os._exit, 0)\n")


def blinded(folder, blind):
    """Returns the variables that select a copy of coimport whose probe is damaged."""
    copy = shutil.copytree(Path(product.__file__).parent, folder / "copy" / "coimport")
    blind(copy / "probe")
    return {"PYTHONPATH": str(copy.parent)}


def run_a_healthy_project(folder, platform=HERE, env=None):
    if platform == "windows":
        require("wine")
        wine_environment()
    core = library(folder / "build", "core", "", platform)
    opener = f"import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), {core.name!r}))\n"
    files = {"demo/__init__.py": opener, f"demo/{core.name}": core}
    make_wheel(
        folder / "project/dist", "demo", files, tag=TAGS[platform].replace("py3", f"cp3{sys.version_info.minor}")
    )
    peer = package(folder / "project/peers", "partner")
    config = f'peers = ["peers/{peer.name}"]\nendings = []\n'
    return coimport("run", "--wheels=dist", cwd=write_files(folder / "project", {"coimport.toml": config}), env=env)


def names_of(controls):
    return [control["name"] for control in controls if control["as_stated"]]


@pytest.mark.parametrize("platform", ["linux", "windows"])
def test_a_healthy_cell_has_caught_every_one(tmp_path, platform):
    ran = run_a_healthy_project(tmp_path, platform)
    assert ran.code == 0, ran.text
    assert names_of(ran.result["cells"][0]["controls"]) == [*WITHOUT_THE_GUARD, "builtin:use-after-teardown"]


def test_without_a_recorder_all_but_the_guards_are_caught(tmp_path):
    ran = run_a_healthy_project(tmp_path, env={"COIMPORT_NO_RECORDER": "1"})
    assert ran.code == 0, ran.text
    assert names_of(ran.result["cells"][0]["controls"]) == WITHOUT_THE_GUARD
    assert "ran without the teardown guard" in ran.text


@pytest.mark.parametrize("platform", ["linux", pytest.param("windows", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("blind", "fault"),
    [
        (damage_the_recorders, "a crash on import"),
        (leave_children_unwatched, "a child that crashes"),
        (skip_shutdown, "a crash after the interpreter has gone"),
    ],
)
def test_a_blind_probe_leaves_a_healthy_cell_incomplete(tmp_path, platform, blind, fault):
    ran = run_a_healthy_project(tmp_path, platform, blinded(tmp_path, blind))
    assert ran.code == 3, ran.text
    assert f"this machine cannot see {fault}" in json.dumps(ran.result)
    assert not list(tmp_path.glob("project/coimport-out/wheels/*"))


def test_the_gate_wants_each_one(tmp_path):
    run_a_healthy_project(tmp_path)
    (saved,) = tmp_path.glob("project/coimport-out/evidence/*.json")
    evidence = json.loads(saved.read_text())
    dropped = evidence["controls"].pop()
    saved.write_text(json.dumps(evidence))
    ran = coimport("gate", "coimport-out", cwd=tmp_path / "project")
    assert ran.code == 3, ran.text
    assert f"the control {dropped['name']} has no result" in json.dumps(ran.result)


def test_doctor_says_what_a_blind_machine_cannot_see(tmp_path):
    without_wine = {"PATH": str(tmp_path)}
    assert "sees a crash on import" in coimport("doctor", cwd=tmp_path, env=without_wine, with_json=False).text
    variables = blinded(tmp_path, leave_children_unwatched) | without_wine
    ran = coimport("doctor", cwd=tmp_path, env=variables, with_json=False)
    assert ran.code == 3
    assert "cannot see a child that crashes" in " ".join(ran.text.split())
