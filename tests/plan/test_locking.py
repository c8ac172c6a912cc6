"""Locks are made by real uv, from a folder of wheels."""

import json
import socket

import pytest

from coimport.config.load import load_project
from coimport.errors import UsageError
from coimport.plan.absences import judge_absences
from coimport.plan.files import plan_digest, read_plan
from coimport.plan.locking import lock_plan
from coimport.plan.pins import installable
from coimport.support.files import write_json
from helpers.adopters import configured
from helpers.tools import coimport
from helpers.wheels import make_wheel

CELLS = 'pythons = ["3.11", "3.12"]\nplatforms = ["windows"]\n'


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    for version in ("1.0", "2.0"):
        make_wheel(folder, "shared", {}, version)
    make_wheel(folder, "alpha", {}, requires=["shared"])
    make_wheel(folder, "beta", {}, requires=["shared<2"])
    make_wheel(folder, "gamma", {}, requires=["shared>=2"])
    make_wheel(folder, "needy", {}, requires=["nowhere"])
    make_wheel(folder, "old", {}, tag="cp311-cp311-win_amd64")
    (tmp_path / "uv.toml").write_text("no-index = true")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_FIND_LINKS", str(folder))
    monkeypatch.setenv("COIMPORT_CACHE", str(tmp_path / "cache"))
    return folder


def lock(folder, table, **options):
    return lock_plan(configured(folder, CELLS + table, **options))


def test_peers_are_pinned_together_with_their_dependencies(tmp_path):
    alpha, beta = lock(tmp_path, 'peers = ["alpha", "beta"]').cells[0].peers
    assert (alpha.install, alpha.distributions) == (("alpha==1.0", "shared==1.0"), ("alpha",))
    assert installable([alpha, beta], tmp_path) == ("alpha==1.0", "shared==1.0", "beta==1.0")


def test_a_shared_dependency_suits_the_subject(tmp_path):
    plan = lock(tmp_path, 'peers = ["alpha"]', before='[project]\ndependencies = ["shared<2"]')
    assert "shared==1.0" in plan.cells[0].peers[0].install


def test_a_recent_lock_is_reused_until_the_index_changes(tmp_path, index):
    first = lock(tmp_path, 'peers = ["alpha"]')
    (remembered,) = (tmp_path / "cache/locks").glob("*.json")
    written = remembered.stat().st_mtime_ns
    assert plan_digest(lock(tmp_path, 'peers = ["alpha"]')) == plan_digest(first)
    assert remembered.stat().st_mtime_ns == written
    remembered.write_text("{")
    assert lock(tmp_path, 'peers = ["alpha"]') == first
    make_wheel(index, "alpha", {}, "1.1")
    assert lock(tmp_path, 'peers = ["alpha"]').cells[0].peers[0].install == ("alpha==1.1",)


@pytest.mark.parametrize(
    ("table", "warnings", "gaps"),
    [
        ('peers = ["old", "alpha"]', 1, 0),
        ('peers = ["old"]', 1, 1),
        ('peers = ["old"]\nabsent.old = ["cp31*"]', 0, 0),
        ("peers = [\"old; python_version < '3.12'\"]", 0, 0),
    ],
)
def test_a_peer_with_no_wheel_for_one_cell(tmp_path, table, warnings, gaps):
    with_wheel, without = lock(tmp_path, table).cells
    assert with_wheel.peers[0].install[0] == "old==1.0"
    assert without.peers[0].absent
    assert tuple(map(len, judge_absences(without))) == (warnings, gaps)


def test_a_peer_whose_dependency_is_lacking_is_not_absent(tmp_path):
    assert lock(tmp_path, 'peers = ["needy"]').cells[0].peers[0].install == ("needy==1.0",)


@pytest.mark.parametrize(
    ("peers", "expected"),
    [(["alpha", "alpah"], "alpah applies to no cell"), (["beta", "gamma"], "cannot be installed together")],
)
def test_peers_that_cannot_work_are_a_config_error(tmp_path, peers, expected):
    with pytest.raises(UsageError, match=expected):
        lock(tmp_path, f"peers = {peers}")


def test_a_profile_can_rule_a_peer_out_of_every_cell(tmp_path):
    configured(tmp_path, 'platforms = ["macos"]')
    assert coimport("plan", cwd=tmp_path).code == 0
    configured(tmp_path, 'platforms = ["macos"]\npeers = ["tensorrt-lean"]')
    ran = coimport("plan", cwd=tmp_path)
    assert (ran.code, "applies to no cell" in ran.text) == (2, True)


def test_an_unreachable_index_is_not_an_absence(tmp_path):
    configured(tmp_path, CELLS + 'peers = ["elsewhere"]\nabsent.elsewhere = ["cp312*"]')
    (tmp_path / "uv.toml").write_text("")
    with socket.socket() as closed:  # bound by this test, and never listening
        closed.bind(("127.0.0.1", 0))
        settings = {"UV_DEFAULT_INDEX": f"http://127.0.0.1:{closed.getsockname()[1]}/simple", "UV_HTTP_RETRIES": "0"}
        ran = coimport("plan", "--lock", "plan.json", cwd=tmp_path, env=settings)
    assert (ran.code, "cannot be reached" in ran.text) == (3, True)
    assert not (tmp_path / "plan.json").exists()


def test_wheel_files_are_locked_by_relative_path_and_hash(tmp_path):
    root = tmp_path / "my prøject"
    tags = ("cp311-cp311-win_amd64", "cp312-abi3-win_amd64")
    paths = [make_wheel(root / "my wheels", "local", {}, tag=tag, requires=["shared"]) for tag in tags]
    entries = [path.relative_to(root).as_posix() for path in paths]
    plan = lock(root, f"peers = {entries}")
    assert [cell.peers[0].install for cell in plan.cells] == [(entry, "shared==2.0") for entry in entries]
    assert installable(plan.cells[0].peers, root)[0] == str(paths[0])
    write_json(root / "plan.json", plan)
    moved = root.rename(tmp_path / "moved")
    assert read_plan(moved / "plan.json", load_project(moved)) == plan
    make_wheel(moved / "my wheels", "local", {"new.py": ""}, tag=tags[0])
    with pytest.raises(UsageError, match="not the file that was locked"):
        read_plan(moved / "plan.json", load_project(moved))


def test_a_plan_is_held_to_the_config(tmp_path):
    project = configured(tmp_path, CELLS + 'peers = ["alpha>=1", "old"]')
    file = tmp_path / "plan.json"
    assert "alpha 1.0, old (not applicable)" in coimport("plan", "--lock", file, cwd=tmp_path).text
    text = file.read_text()
    edits = {
        "lacks cp312-win_amd64-msvc": lambda plan: plan["cells"].pop(),
        "lists a cell twice": lambda plan: plan["cells"].append(plan["cells"][0]),
        "lacks the peer old": lambda plan: plan["cells"][0]["peers"].pop(),
        "pins no version that satisfies alpha>=1": lambda plan: plan["cells"][0]["peers"][0].update(
            install=["alpha==0.5"]
        ),
        "disagree on whether old": lambda plan: plan["cells"][1]["peers"][1].update(declared=True),
        "another platform, toolchain or Python": lambda plan: plan["cells"][0].update(python="3.9"),
        "has schema 2": lambda plan: plan.update(schema=2),
        "is malformed": lambda plan: plan.update(cells=3),
    }
    for expected, edit in edits.items():
        edit(plan := json.loads(text))
        file.write_text(json.dumps(plan))
        with pytest.raises(UsageError, match=expected):
            read_plan(file, project)
    file.write_text(text, "utf-16")
    assert len(read_plan(file, project).cells) == 2
    with pytest.raises(UsageError, match="the config has changed"):
        read_plan(file, configured(tmp_path, CELLS + 'peers = ["alpha>=1", "old"]\nrepeat = 9'))
