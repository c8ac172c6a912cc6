"""What earlier releases saved and offered still works.

Each saved-by zip is a project after that release's `coimport run --out out --json out/result.json`.
saved-by-0.2-of-0.1.json is the result of 0.2's `gate` on 0.1's folder. offered-by-0.2.txt is what `public_names` gave
for that release, which kept all of 0.1's.
"""

import json
import zipfile
from pathlib import Path

import pytest

from coimport.config.load import load_project
from coimport.model.codec import encode
from coimport.model.results import Evidence
from coimport.model.targets import Platform, host_target
from coimport.plan.files import plan_digest, read_plan, read_saved
from coimport.plan.source import source_of
from coimport.plan.staleness import config_digest
from coimport.release.results import load_result
from helpers.interface import public_names
from helpers.tools import coimport, require_linux

HERE = Path(__file__).parent
EVIDENCE = "out/evidence/cp311-manylinux_x86_64-gcc.json"


@pytest.fixture(params=["0.1", "0.2"])
def root(request, tmp_path):
    with zipfile.ZipFile(HERE / f"saved-by-{request.param}.zip") as saved:
        saved.extractall(tmp_path)
    return tmp_path


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def test_its_files_open_whole_and_their_digests_match(root):
    project = load_project(root)
    plan, evidence = read_plan(root / "out/plan.json", project), read_saved(Evidence, root / EVIDENCE)
    assert encode(plan) == json.loads((root / "out/plan.json").read_text())
    assert (plan.config_digest, evidence.plan_digest) == (config_digest(project.config), plan_digest(plan))
    assert evidence.source == source_of(project, plan, root / "out")
    assert holds(encode(evidence), json.loads((root / EVIDENCE).read_text()))
    assert holds(encode(load_result(root / "out/result.json")), json.loads((root / "out/result.json").read_text()))


def test_a_result_with_an_older_cell_opens():
    (cell,) = load_result(HERE / "saved-by-0.2-of-0.1.json").cells
    assert cell.ledger == ()
    assert len(cell.scenarios) == 4


def test_the_gate_asks_for_a_new_run(root):
    gate = coimport("gate", "out", cwd=root)
    assert gate.code == 3, gate.text
    assert [gap["hint"] for gap in gate.result["incomplete"]] == ["Run the cell again."]
    assert coimport("report", "out/result.json", "--format", "html", cwd=root, with_json=False).code == 0


@pytest.mark.skipif((host_target().platform, host_target().arch) != (Platform.LINUX, "x86_64"), reason="its one cell")
def test_its_plan_still_runs(root):
    require_linux("gcc")
    before = read_saved(Evidence, root / EVIDENCE)
    ran = coimport("run", "--plan", "out/plan.json", "--out", "out", cwd=root)
    gate = coimport("gate", "out", cwd=root)
    assert (ran.code, gate.code, gate.result["notes"]) == (0, 0, []), ran.text + gate.text
    assert read_saved(Evidence, root / EVIDENCE).plan_digest == before.plan_digest


def test_every_flag_key_rule_and_argument_still_exists():
    offered = set((HERE / "offered-by-0.2.txt").read_text("utf-8").splitlines())
    assert len(offered) > 300
    assert offered - public_names() == set()
