"""Releases that a user of one wheel can get, though another package of its cell does not allow them."""

import json
from dataclasses import replace

import pytest

from coimport.plan.locking import lock_plan
from coimport.plan.staleness import stale_reasons
from coimport.plan.wheelhouse import read_wheelhouse
from helpers.adopters import configured, offline_index
from helpers.native import scripted_modules
from helpers.tools import coimport, require_linux, write_files
from helpers.wheels import make_wheel

CELL = "cp312-win_amd64-msvc"
DIES_WITH_THE_NEWEST = "import light, os\nif light.VERSION == '3.0': os.abort()"


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    for version in ("1.0", "2.0", "3.0"):
        make_wheel(folder, "light", {"light/__init__.py": f"VERSION = {version!r}"}, version)
    make_wheel(folder, "caps", {"caps.py": ""}, requires=["light<3"])
    make_wheel(folder, "floors", {"floors.py": ""}, requires=["light>=2"])
    make_wheel(folder, "neutral", {"neutral.py": ""})
    make_wheel(folder, "elsewhere", {}, tag="cp39-cp39-win32")
    for name, value in offline_index(folder).items():
        monkeypatch.setenv(name, value)


def lock(tmp_path, table, requires=(), sibling=None):
    make_wheel(tmp_path / "dist", "demo", {}, tag="cp312-cp312-win_amd64", requires=requires)
    if sibling:
        make_wheel(tmp_path / "dist", "sibling", {}, tag="cp312-cp312-win_amd64", requires=sibling)
    project = configured(tmp_path, table)
    return lock_plan(project, read_wheelhouse(tmp_path / "dist")), project


@pytest.mark.parametrize(
    ("table", "requires", "sibling", "expected"),
    [
        ('peers = ["light>=1", "neutral"]', ["light"], ["neutral"], {"-light-1.0": ()}),
        ('peers = ["light", "caps"]', [], None, {"-only-demo-light-3.0": ("caps",)}),
        ('peers = ["light", "caps"]\npeer-versions = "newest"', [], None, {"-only-demo-light-3.0": ("caps",)}),
        ('peers = ["light>=1", "floors"]', [], None, {"-light-2.0": (), "-only-demo-light-1.0": ("floors",)}),
        ('peers = ["light<3", "caps"]', ["light"], None, {}),
        ('peers = ["light", "caps"]', ["caps"], None, {}),
        ('peers = ["caps"]', ["light"], None, {"-only-demo-light-3.0": ("caps",)}),
        ('peers = ["caps", "elsewhere; os_name == \'nt\'"]', ["light"], None, {"-only-demo-light-3.0": ("caps",)}),
        ('peers = ["caps"]', ["light<3"], None, {}),
        ('peers = ["neutral"]', ["light"], ["light<3"], {"-only-demo-light-3.0": ("neutral", "sibling")}),
        ('peers = ["neutral"]', ["light", "sibling"], ["light<3"], {}),
        ('peers = ["light"]', [], ["light<3"], {"-only-demo-light-3.0": ("sibling",)}),
        ('peers = ["light"]', ["light>=1"], ["light>=3"], {"-only-demo-light-1.0": ("sibling",)}),
        ('peers = ["light"]\ntest-requires = ["caps"]', [], None, {"-only-demo-light-3.0": ("caps",)}),
        ('peers = ["neutral"]\ntest-requires = ["neutral"]', ["light"], None, {}),
    ],
)
def test_each_gets_a_cell_without_the_others(tmp_path, table, requires, sibling, expected):
    if "elsewhere" in table:
        make_wheel(tmp_path / "index", "elsewhere", {}, tag="cp311-cp311-win_amd64")
    plan, project = lock(tmp_path, table, requires, sibling)
    assert {cell.id.removeprefix(CELL): cell.leaves_out for cell in plan.cells[1:]} == expected
    assert stale_reasons(plan, project) == []


def test_the_bounds_of_one_pythons_wheel_do_not_hold_for_anothers(tmp_path):
    make_wheel(tmp_path / "dist", "demo", {}, tag="cp311-cp311-win_amd64", requires=["light>=1,<3"])
    plan, project = lock(tmp_path, 'peers = ["light"]', ["light>=2"])
    assert [(cell.python, cell.peers[0].install[0]) for cell in plan.cells] == [
        ("3.11", "light==2.0"),
        ("3.11", "light==1.0"),
        ("3.12", "light==3.0"),
        ("3.12", "light==2.0"),
    ]
    assert stale_reasons(plan, project) == []


def test_the_whole_cell_cannot_be_made_to_leave_something_out(tmp_path):
    plan, project = lock(tmp_path, 'peers = ["light"]')
    assert stale_reasons(replace(plan, cells=(replace(plan.cells[0], leaves_out=("light",)),)), project) != []


def test_a_damaged_pin_makes_the_plan_stale(tmp_path):
    plan, project = lock(tmp_path, 'peers = ["light", "caps"]')
    whole, smaller = plan.cells
    assert stale_reasons(replace(plan, cells=(whole, replace(smaller, varied_pin="?"))), project) != []


def test_a_project_that_is_built_here(tmp_path):
    for name, needs in (("front", ["light"]), ("back", ["light<3"])):
        write_files(tmp_path / name, {"pyproject.toml": f"[project]\nname = {name!r}\ndependencies = {needs}"})
    table = 'subjects = ["front", "back"]\npythons = ["3.12"]\nplatforms = ["windows"]\npeers = ["neutral"]'
    plan = lock_plan(project := configured(tmp_path, table))
    assert [cell.id for cell in plan.cells] == [CELL, f"{CELL}-only-front-light-3.0"]
    assert stale_reasons(plan, project) == []


def verdicts(tmp_path, config, files=None):
    write_files(tmp_path, {"coimport.toml": f"endings = []\n{config}", **(files or {})})
    ran = coimport("run", "--wheels", "dist", cwd=tmp_path)
    gate = coimport("gate", "coimport-out", cwd=tmp_path)
    assert gate.code == ran.code, gate.text
    return [cell["verdict"] for cell in gate.result["cells"]]


@pytest.mark.parametrize("peers", [["caps"], ["light", "caps"]], ids=["dependency", "peer"])
def test_a_crash_with_a_release_that_a_peer_holds_back(tmp_path, peers):
    require_linux("g++")
    scripted_modules(tmp_path / "dist", "alpha", {"_core": DIES_WITH_THE_NEWEST}, requires=["light"])
    assert verdicts(tmp_path, f"peers = {json.dumps(peers)}") == ["pass", "fail"]
    assert list(tmp_path.glob("coimport-out/wheels/*")) == []


def test_a_crash_with_a_release_that_a_sibling_holds_back(tmp_path):
    require_linux("g++")
    scripted_modules(tmp_path / "dist", "alpha", {"_core": ""}, requires=["light"])
    scripted_modules(tmp_path / "dist", "beta", {"_core": ""}, requires=["light<3"])
    exercise = {"smoke.py": DIES_WITH_THE_NEWEST}
    assert verdicts(tmp_path, 'peers = ["neutral"]\nexercises.alpha = "smoke.py"', exercise) == ["pass", "fail"]


def test_tests_and_exercises_may_need_what_is_left_out(tmp_path):
    require_linux("g++")
    code = "from . import _core\ndef work(): pass"
    scripted_modules(tmp_path / "dist", "alpha", {"_core": ""}, code, requires=["light"])
    scripted_modules(tmp_path / "dist", "beta", {"_core": ""})
    config = """
peers = ["neutral"]
test-requires = ["caps"]
test-command = "python {project}/smoke.py"
exercises = {alpha = "smoke.py", beta = "smoke.py"}
policy.require-exercises = true
"""
    exercise = {"smoke.py": "import alpha, beta, caps, neutral\nalpha.work()"}
    assert verdicts(tmp_path, config, exercise) == ["pass", "pass"]
    assert len(list(tmp_path.glob("coimport-out/wheels/*"))) == 2
