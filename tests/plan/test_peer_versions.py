"""`peer-versions`, with real uv on a folder of wheels."""

import json

import pytest

from coimport.commands.plan import lock_plan
from coimport.plan.staleness import stale_reasons
from helpers.adopters import configured, make_release_wheel, offline_index
from helpers.tools import coimport, write_files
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


def test_a_clash_with_the_oldest_release_passes_with_newest_and_is_blocked_with_ends(tmp_path):
    code = "import os, sys\nif getattr(sys.modules.get('light'), 'VERSION', '') == '1.0': os.abort()"
    make_release_wheel(tmp_path / "dist", code=code)
    outcomes = []
    for setting in ("", 'peer-versions = "ends"'):
        write_files(tmp_path, {"coimport.toml": f'peers = ["light>=1"]\nendings = []\n{setting}'})
        ran, gate = coimport("run", "--wheels", "dist", cwd=tmp_path), coimport("gate", "coimport-out", cwd=tmp_path)
        noted = "Only the newest release of light>=1" in json.dumps(ran.result["notes"])
        outcomes.append((ran.code, gate.code, noted, len(list(tmp_path.glob("coimport-out/wheels/*")))))
    assert outcomes == [(0, 0, True, 1), (1, 1, False, 0)]
    assert [cell["verdict"] for cell in gate.result["cells"]] == ["pass", "fail"]


def test_an_old_release_gets_the_dependencies_of_its_day(tmp_path, monkeypatch):
    for name in ("UV_CONFIG_FILE", "UV_FIND_LINKS"):
        monkeypatch.delenv(name)
    table = 'pythons = ["3.11"]\nplatforms = ["linux"]\npeers = ["onnxruntime>=1.17"]\npeer-versions = "ends"'
    newest, oldest = (cell.peers[0].install for cell in lock_plan(configured(tmp_path / "project", table)).cells)
    assert oldest[0] == "onnxruntime==1.17.0"
    assert [pin[:8] for pins in (newest, oldest) for pin in pins if "numpy" in pin] == ["numpy==2", "numpy==1"]
