from dataclasses import replace

import pytest

from coimport.errors import UsageError
from coimport.model.findings import Culprit, Gap, Verdict
from coimport.model.plans import Cell, Plan
from coimport.model.results import SCHEMA, Result
from coimport.model.targets import Build, Depth, Toolchain, host_target
from coimport.plan.files import plan_digest
from coimport.release.results import load_result, merge_cells
from coimport.support.files import write_json
from helpers.tools import coimport


@pytest.fixture
def folder(tmp_path, evidence, clash):
    plan = Plan(SCHEMA, "c", tuple(Cell(name, Build(host_target(), Toolchain.GCC), "3.11") for name in ("a", "b")))
    write_json(tmp_path / "plan.json", plan)
    write_json(tmp_path / "evidence/a.json", evidence("a", (clash,), plan_digest=plan_digest(plan)))
    return tmp_path


def test_one_cause_in_several_cells_is_one_finding(clash, evidence):
    def blaming(file, **changes):
        return replace(clash, culprits=(Culprit("alpha", file),), message=file, **changes)

    linux = evidence("linux", (blaming("a/_core.cpython-311.so"), blaming("a/_core.cpython-311.so", order=("b",))))
    wine = evidence("wine", (blaming("a/_core.cp311.pyd"), blaming("a/_io.pyd")), (Gap("x"),), depth=Depth.WINE)
    result = merge_cells("run", [linux, wine])
    assert [finding.cells for finding in result.findings] == [("linux", "wine"), ("linux",), ("wine",)]
    assert (result.depth, result.incomplete[0].cell, result.partial) == (Depth.WINE, "wine", False)


def test_a_cell_that_did_not_pass_never_merges_into_a_pass(evidence):
    assert merge_cells("run", [evidence("a", verdict=Verdict.FAIL)]).verdict is Verdict.INCOMPLETE


def test_a_planned_cell_without_evidence_is_not_run(folder):
    result = load_result(folder)
    assert ([each.cell for each in result.not_run], result.partial, result.incomplete) == (["b"], True, ())
    (folder / "evidence/a.json").unlink()
    assert load_result(folder).verdict is Verdict.INCOMPLETE


@pytest.mark.parametrize("name", ["b", "unplanned"])
def test_foreign_evidence_is_a_gap(folder, evidence, name):
    write_json(folder / f"evidence/{name}.json", evidence(name))
    (gap,) = load_result(folder).incomplete
    assert f"{name}.json" in gap.message


@pytest.mark.parametrize("text", ["", "{", "[1]", '{"schema": 2}', '{"schema": 1, "command": "run"}', "[" * 9999])
def test_a_damaged_file_is_named(folder, text):
    (folder / "evidence/a.json").write_text(text)
    for source in (folder, folder / "evidence/a.json"):
        with pytest.raises(UsageError, match=r"a\.json"):
            load_result(source)


def test_a_json_result_comes_back_whole(tmp_path, clash):
    write_json(tmp_path / "r.json", Result("check", (clash,)))
    assert load_result(tmp_path / "r.json") == Result("check", (clash,))


@pytest.mark.parametrize(("name", "start"), [("é r.md", "## "), ("r.XML", "<?xml"), ("r.html", "<!doctype")])
def test_the_suffix_picks_the_format(folder, name, start):
    assert coimport("report", folder, "--out", folder / name, with_json=False).code == 0
    assert (folder / name).read_text(encoding="utf-8").startswith(start)


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["."], 0, "error[library-name-clash]"),
        ([".", "--format", "junit"], 0, "<testsuites"),
        ([".", "--out", "r.pdf"], 2, "--format"),
        (["evidence/a.json", "--format", "html", "--out", "evidence/a.json"], 2, "the file being read"),
        (["evidence"], 2, "plan.json is missing"),
    ],
)
def test_the_command(folder, arguments, code, text):
    ran = coimport("report", *arguments, cwd=folder, with_json=False)
    assert (ran.code, text in ran.text) == (code, True), ran.text
