"""Cells that come from wheels' tags, and from cibuildwheel's selection."""

import json
import subprocess
import sys

import pytest

from coimport.model.config import Config
from coimport.model.plans import ReleaseFile
from coimport.plan.cells import plan_cells
from coimport.plan.jobs import job_matrix
from coimport.plan.wanted import wanted_cells
from coimport.plan.wheel_cells import wheel_cells
from helpers.adopters import configured
from helpers.tools import coimport

CIBUILDWHEEL = """
[project]
name = "demo"
requires-python = ">=3.13"
[tool.cibuildwheel]
skip = "cp315*"
linux.archs = ["x86_64", "aarch64", "s390x"]
macos.archs = ["universal2"]
windows.archs = ["AMD64", "x86"]
"""


def cells_for(*names, requires=""):
    return wheel_cells([ReleaseFile(f"{name}.whl", "", name.partition("-")[0], requires) for name in names])


@pytest.mark.parametrize(
    ("tag", "expected", "runner", "runs"),
    [
        (
            "cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64",
            "cp312-manylinux_x86_64-gcc",
            "ubuntu-24.04",
            True,
        ),
        ("cp314-cp314t-manylinux2014_aarch64", "cp314t-manylinux_aarch64-gcc", "ubuntu-24.04-arm", True),
        ("cp312-cp312-win32", "cp312-win32-msvc", "windows-2025", True),
        (
            "cp312-cp312-macosx_10_9_x86_64.macosx_11_0_universal2",
            "cp312-macosx_universal2-clang",
            "macos-15",
            True,
        ),
        ("cp312-cp312-musllinux_1_2_aarch64", "cp312-musllinux_aarch64-gcc", "ubuntu-24.04", False),
        ("pp311-pypy311_pp73-win_amd64", "pp311-win_amd64-msvc", "ubuntu-24.04", False),
        ("cp27-cp27mu-manylinux1_i686", "cp27-manylinux_i686-gcc", "ubuntu-24.04", False),
        ("cp313-cp313-android_24_x86_64", "cp313-android_24_x86_64-gcc", "ubuntu-24.04", False),
    ],
)
def test_a_tag_makes_a_cell_and_a_job(tag, expected, runner, runs):
    (cell,) = cells_for(f"a-1-{tag}")
    assert cell.id == expected
    (job,) = job_matrix([cell], Config())["include"]
    assert job["os"] == runner
    assert bool(job["pythons"]) == runs


@pytest.mark.parametrize(
    ("tag", "requires", "pythons"),
    [
        ("cp39-abi3-win_amd64", "", "3.9 3.10 3.11 3.12 3.13 3.14 3.15"),
        ("cp37-abi3-win_amd64", ">=3.10,<3.13", "3.10 3.11 3.12"),
        ("cp39-abi3-win_arm64", "", "3.11 3.12 3.13 3.14 3.15"),
        ("py2.py3-none-any", ">=3.13", "3.13 3.14 3.15"),
        ("cp311.cp312-cp311.cp312-manylinux1_x86_64", "", "3.11 3.12"),
        ("cp311.cp312-none-win_amd64", ">=3.12", "3.12"),
        ("cp313-cp313.cp313t-win_amd64", "", "3.13 3.13t"),
        ("cp317-abi3-win_amd64", "", "3.17"),
        ("cp37-cp37m-win_amd64", "", "3.7"),
        ("cp39-abi3-musllinux_1_2_x86_64", "not a range", "3.9"),
    ],
)
def test_a_wheel_for_many_pythons(tag, requires, pythons):
    assert [cell.python for cell in cells_for(f"a-1-{tag}", requires=requires)] == pythons.split()


def test_distributions_share_a_cell_and_rival_wheels_do_not():
    old, new = (f"a-1-cp313-cp313-manylinux_2_{glibc}_x86_64" for glibc in (17, 28))
    stable, pure = "b-1-cp313-abi3-manylinux1_x86_64", "c-1-py3-none-any"
    cells = {cell.id: {name[:-4] for name in cell.wheels} for cell in cells_for(pure, stable, old, new)}
    assert cells == {
        "cp313-manylinux_x86_64-gcc": {old, stable, pure},
        "cp313-manylinux_x86_64_2-gcc": {new, stable, pure},
        "cp313-manylinux_x86_64_3-gcc-py3.14": {stable, pure},
        "cp313-manylinux_x86_64_3-gcc-py3.15": {stable, pure},
    }


def test_the_plan_is_what_cibuildwheel_prints(tmp_path):
    configured(tmp_path, 'builds = "cibuildwheel"', CIBUILDWHEEL)
    command = [sys.executable, "-m", "cibuildwheel", "--print-build-identifiers", "--platform"]
    printed = [
        subprocess.check_output([*command, each], cwd=tmp_path, text=True) for each in ("linux", "windows", "macos")
    ]
    jobs = {
        job["build"].rpartition("-")[0]: job
        for job in json.loads(coimport("plan", "--github", cwd=tmp_path).text)["include"]
    }
    assert list(jobs) == "".join(printed).split()
    assert {"cp314t-musllinux_aarch64", "cp313-win32", "cp313-macosx_universal2"} < set(jobs)
    assert (jobs["cp313-manylinux_s390x"]["emulator"], jobs["cp313-win32"]["python-arch"]) == ("qemu", "x86")


def test_auto_means_the_configs_machines_and_abi3_shares_a_build(tmp_path):
    before = '[tool.cibuildwheel]\nbuild = "cp31[34]* pp311*"\nenable = ["pypy"]\n'
    project = configured(tmp_path, 'builds = "cibuildwheel"\nplatforms = ["macos"]\nabi3 = "3.13"', before)
    assert [cell.id for cell in plan_cells(project)] == [
        "cp313-macosx_arm64-clang-py3.13",
        "cp313-macosx_arm64-clang-py3.14",
        "cp313-macosx_arm64-clang-py3.15",
        "cp314t-macosx_arm64-clang",
        "pp311-macosx_arm64-clang",
    ]


@pytest.mark.parametrize(("build", "warned"), [("cp313-*linux*", True), ("cp313-manylinux*", False)])
def test_an_existing_config_keeps_its_plan_and_is_warned_of_more(tmp_path, build, warned):
    configured(
        tmp_path, 'pythons = ["3.13", "3.13t"]\nplatforms = ["linux"]', f'[tool.cibuildwheel]\nbuild = "{build}"'
    )
    ran = coimport("plan", cwd=tmp_path)
    assert [cell["id"] for cell in ran.result["cells"]] == ["cp313-manylinux_x86_64-gcc", "cp313t-manylinux_x86_64-gcc"]
    assert ("1 more wheel: cp313-musllinux_x86_64" in ran.text) == warned


@pytest.mark.parametrize(("settings", "words"), [('skip = "*"', "select no wheel"), ("bulid = 1", "bulid")])
def test_cibuildwheel_settings_that_give_no_plan(tmp_path, settings, words):
    configured(tmp_path, 'builds = "cibuildwheel"', f"[tool.cibuildwheel]\n{settings}")
    ran = coimport("plan", cwd=tmp_path)
    assert (ran.code, words in ran.text) == (2, True), ran.text


@pytest.mark.parametrize(
    ("glob", "ruled_out"), [("cp3*t-*", ["onnxruntime", "tensorrt-lean"]), ("*", ["tensorrt-lean"])]
)
def test_a_profile_or_the_config_can_keep_a_peer_out_of_free_threaded_cells(tmp_path, glob, ruled_out):
    table = f'pythons = ["3.13", "3.13t"]\nplatforms = ["linux"]\nabsent.onnxruntime = ["{glob}"]'
    cells = wanted_cells(configured(tmp_path, table))
    assert [[peer.name for peer in cell.peers if peer.declared] for cell in cells] == [[], ruled_out]


def test_platforms_that_only_cibuildwheel_builds_are_named(tmp_path):
    configured(tmp_path, 'builds = "cibuildwheel"', '[tool.cibuildwheel.pyodide]\ntest-command = ""')
    assert "also cover pyodide" in coimport("plan", cwd=tmp_path).text
