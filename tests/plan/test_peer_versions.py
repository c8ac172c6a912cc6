"""`peer-versions`, with real uv on a folder of wheels."""

import json
from dataclasses import replace

import pytest

from coimport.plan.locking import lock_plan
from coimport.plan.staleness import stale_reasons
from coimport.plan.wheelhouse import read_wheelhouse
from helpers.adopters import configured, make_release_wheel, offline_index
from helpers.tools import coimport, require_linux, write_files
from helpers.wheels import make_wheel

CELL = "cp312-win_amd64-msvc"


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    for version in ("0.9", "1.0", "1.1", "1.1.1", "2.0", "2.0.1"):
        make_wheel(folder, "light", {"light/__init__.py": f"VERSION = {version!r}"}, version)
    make_wheel(folder, "other", {}, "1.0", tag="cp39-cp39-win_amd64")
    make_wheel(folder, "other", {}, "2.0", requires=["nowhere"])
    for version in ("3.0", "4.0"):
        make_wheel(folder, "other", {}, version)
    for name, value in offline_index(folder).items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(
    ("choice", "peers", "expected"),
    [
        ("newest", ["light>=1"], {"": ["light==2.0.1"]}),
        (
            "ends",
            ["light>=1", "other"],
            {
                "": ["light==2.0.1", "other==4.0"],
                "-light-1.0": ["light==1.0", "other==4.0"],
                "-other-3.0": ["light==2.0.1", "other==3.0"],
            },
        ),
        (
            "minors",
            ["light>=1"],
            {"": ["light==2.0.1"], "-light-1.0": ["light==1.0"], "-light-1.1.1": ["light==1.1.1"]},
        ),
        ("ends", ["light==1.0", "light==2.0"], {"": ["light==2.0"], "-light-1.0": ["light==1.0"]}),
    ],
)
def test_cells_add_up_one_peer_at_a_time_on_one_build(tmp_path, choice, peers, expected):
    table = f'pythons = ["3.12"]\nplatforms = ["windows"]\npeers = {peers}\npeer-versions = "{choice}"'
    plan = lock_plan(project := configured(tmp_path / "project", table))
    assert {cell.id.removeprefix(CELL): [peer.install[0] for peer in cell.peers] for cell in plan.cells} == expected
    assert ({cell.build.id for cell in plan.cells}, stale_reasons(plan, project)) == ({CELL}, [])


def lock_wheel(tmp_path, peers, requires=()):
    wheel = make_wheel(tmp_path / "dist", "demo", {}, tag="cp312-cp312-win_amd64", requires=requires)
    project = configured(tmp_path, f"peers = {peers}")
    return lock_plan(project, read_wheelhouse(wheel.parent)), project


@pytest.mark.parametrize(
    ("peers", "requires", "older"),
    [
        (["light"], [], []),
        (["light<2"], [], []),
        (["light>=2.0.1"], [], []),
        (["light>=1", "other"], [], ["light==1.0"]),
        (["light~=1.0"], [], ["light==1.0"]),
        (["light"], ["Light>=1.1"], ["light==1.1"]),
        (["light>=1"], ["light>1.1"], ["light==1.1.1"]),
        (["light"], ["light>=1.1; sys_platform == 'linux'"], []),
        (
            ["light"],
            ["light>=2; extra == 'new'", "light>=1.1; os_name == 'nt' and extra == 'old'"],
            ["light==1.1", "light==2.0"],
        ),
        (["light"], ["light==1.0; extra == 'test'", "nowhere; extra == 'test'"], ["light==1.0"]),
        (["light"], ["light>=1,<2; extra == 'z'"], ["light==1.0", "light==1.1.1"]),
        (["light"], ["light<2; extra == 'z'", "light!=2.0.1; extra == 'y'"], ["light==1.1.1", "light==2.0"]),
        (["light>=1.1"], ["light>=1,<2; extra == 'z'"], ["light==1.1", "light==1.1.1"]),
        (["light<1.1.1"], ["light>=1,<2; extra == 'z'"], ["light==1.0"]),
        (["light>=2.0.1"], ["light==1.0; extra == 'z'"], []),
        (["light==2.0"], ["light==1.0; extra == 'z'"], []),
        (["other"], ["other<3; extra == 'z'"], []),
        (["light>=1"], ["has-no-wheel"], ["light==1.0"]),
    ],
)
def test_by_default_a_lower_bound_is_tested(tmp_path, peers, requires, older):
    plan, project = lock_wheel(tmp_path, peers, requires)
    assert [cell.varied_pin for cell in plan.cells[1:]] == older
    assert stale_reasons(plan, project) == []


def test_a_plan_without_the_low_end_is_stale(tmp_path):
    plan, project = lock_wheel(tmp_path, ["light>=1"])
    newest = plan.cells[0]
    assert stale_reasons(replace(plan, cells=(newest,)), project) == [
        f"it lacks {CELL}-light-1.0, which the config asks for"
    ]
    as_0_2_saved_it = replace(newest, peers=(replace(newest.peers[0], oldest=""),))
    assert stale_reasons(replace(plan, cells=(as_0_2_saved_it,)), project) == [
        "it does not test the oldest release of light>=1"
    ]


def test_a_plan_without_the_top_of_an_extra_is_stale(tmp_path):
    plan, project = lock_wheel(tmp_path, ["light"], ["light<2; extra == 'z'"])
    newest = plan.cells[0]
    assert newest.peers[0].install == ("light==2.0.1",)
    assert stale_reasons(replace(plan, cells=(newest,)), project) == [
        f"it lacks {CELL}-light-1.1.1, which the config asks for"
    ]
    as_0_2_saved_it = replace(newest, peers=(replace(newest.peers[0], extra_ranges=()),))
    assert stale_reasons(replace(plan, cells=(as_0_2_saved_it,)), project) == [
        "it does not test the ends of light<2, which an extra asks for"
    ]


def test_a_clash_with_the_top_of_an_extra_blocks(tmp_path):
    code = "import os, sys\nif getattr(sys.modules.get('light'), 'VERSION', '') == '1.1.1': os.abort()"
    make_release_wheel(tmp_path / "dist", code=code, requires=["light<2; extra == 'z'"])
    write_files(tmp_path, {"coimport.toml": 'peers = ["light"]\nendings = []'})
    assert coimport("run", "--wheels", "dist", cwd=tmp_path).code == 1
    gate = coimport("gate", "coimport-out", cwd=tmp_path)
    assert gate.code == 1
    assert [cell["verdict"] for cell in gate.result["cells"]] == ["pass", "fail"]


def test_a_clash_with_the_oldest_release_blocks_unless_only_the_newest_is_asked_for(tmp_path):
    code = "import os, sys\nif getattr(sys.modules.get('light'), 'VERSION', '') == '1.0': os.abort()"
    make_release_wheel(tmp_path / "dist", code=code)
    write_files(tmp_path, {"coimport.toml": 'peers = ["light>=1"]\nendings = []\npeer-versions = "newest"'})
    ran = coimport("run", "--wheels", "dist", cwd=tmp_path)
    assert ran.code == 0, ran.text
    assert "Only the newest release of light>=1" in json.dumps(ran.result["notes"])

    write_files(tmp_path, {"coimport.toml": 'peers = ["light>=1"]\nendings = []'})
    assert coimport("run", "--wheels", "dist", cwd=tmp_path).code == 1
    gate = coimport("gate", "coimport-out", cwd=tmp_path)
    assert [cell["verdict"] for cell in gate.result["cells"]] == ["pass", "fail"]
    assert list(tmp_path.glob("coimport-out/wheels/*")) == []


def test_a_python_that_cannot_be_had_leaves_only_its_own_cell_incomplete(tmp_path):
    make_release_wheel(tmp_path / "dist")
    make_release_wheel(tmp_path / "dist", "cp399-cp399t")
    make_release_wheel(tmp_path / "dist", "cp399-cp399t", "musllinux_1_2_x86_64")
    write_files(
        tmp_path, {"coimport.toml": 'peers = ["light"]\nendings = []', "hidden/rattler.py": "raise ImportError"}
    )
    no_downloads = {"PYTHONPATH": str(tmp_path / "hidden"), "UV_PYTHON_DOWNLOADS": "never"}
    ran = coimport("run", "--wheels", "dist", "--all", cwd=tmp_path, env=no_downloads)
    assert [cell["verdict"] for cell in ran.result["cells"]] == ["pass", "incomplete", "pass"], ran.text
    assert "uv python install 3.99t" in ran.text
    assert coimport("gate", "coimport-out", cwd=tmp_path).code == 3


def test_an_old_release_gets_the_dependencies_of_its_day(tmp_path, monkeypatch):
    for name in ("UV_CONFIG_FILE", "UV_FIND_LINKS"):
        monkeypatch.delenv(name)
    table = 'pythons = ["3.11"]\nplatforms = ["linux"]\npeers = ["onnxruntime>=1.17"]'
    newest, oldest = (cell.peers[0].install for cell in lock_plan(configured(tmp_path / "project", table)).cells)
    assert oldest[0] == "onnxruntime==1.17.0"
    assert [pin[:8] for pins in (newest, oldest) for pin in pins if "numpy" in pin] == ["numpy==2", "numpy==1"]


def test_a_windows_python_that_cannot_be_had_holds_up_only_its_own_cell(tmp_path):
    require_linux("wine")
    (tmp_path / "coimport.toml").write_text('peers = ["light"]')
    make_release_wheel(tmp_path / "dist", "cp399-cp399", "win_amd64")
    make_release_wheel(tmp_path / "dist", "cp311-cp311", "musllinux_1_2_x86_64")
    ran = coimport("run", "--wheels=dist", cwd=tmp_path)
    assert len(ran.result["cells"]) == 1, ran.text
    (left_out,) = ran.result["not_run"]
    assert "cannot fetch Python 3.99" in left_out["needs"]
