import argparse
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from coimport.cli.output import report_result
from coimport.model.attempts import Frame, Moment, Phase, Stack, Status
from coimport.model.findings import Gap, Severity
from coimport.model.records import ScenarioRecord
from coimport.model.results import BinaryRecord, ControlRecord, NotRun, Result
from coimport.model.scenarios import Ending
from coimport.release.results import merge_cells
from coimport.report.excerpts import stack_lines, timeline_stops
from coimport.report.html import render_html
from coimport.report.junit import render_junit
from coimport.report.layout import plain
from coimport.report.markdown import render_markdown
from coimport.report.terminal import finding_lines, outcome_lines, overview_lines


def render_terminal(result, width=120):
    return plain(overview_lines(result, width) + outcome_lines(result, width))


READABLE = [render_terminal, render_markdown, render_html]


def test_a_finding_as_a_person_reads_it(clash):
    expected = """\
error[library-name-clash]  alpha and beta each bundle a different libsolver.so.1

  fails   import alpha, beta  ImportError: undefined symbol solver_open (3 of 3 runs)
  passes  import beta, alpha  and each alone
  phase   import

  The loader keeps one library per name.
    alpha 1.4  alpha/libsolver.so.1
    beta 2.0   beta/.libs/libsolver.so.1

  workaround    import beta before alpha
  upstream fix  give the bundled copy a unique name
  reproduce     coimport check alpha==1.4 beta==2.0 --import alpha --import beta
"""
    assert plain(finding_lines(clash, 100)) == expected


def test_paths_and_commands_stay_whole_in_a_narrow_terminal(clash):
    path, line = "a-long/" * 30 + "lib.so", '`groups = [["package.first", "package.second"]]`'
    text = render_terminal(Result("check", (replace(clash, today=f"delete {path} or add {line} to it"),)), 40)
    assert all(whole in text for whole in (path, line, clash.reproduce))


@pytest.mark.parametrize("render", READABLE)
def test_a_run_shows_cells_controls_needs_and_waivers(render, clash, evidence):
    waived = replace(clash, severity=Severity.WARNING, waived="beta is optional")
    control = ControlRecord("late-unload", "destructor-order", "pass", as_stated=False)
    cell = evidence("cp311-win_amd64-mingw", (waived,), controls=(control,), not_tried=("orders of four",))
    text = render(merge_cells("run", [cell], [NotRun("cp311-macosx_arm64-clang", "a Mac")]))
    wanted = [
        "(partial)",
        cell.cell,
        "a Mac",
        "beta is optional",
        "should fail with",
        "orders of four",
        "without a GPU",
    ]
    assert [each for each in [*wanted, clash.reproduce, clash.today] if each not in text] == []


@pytest.mark.parametrize("render", READABLE)
def test_a_timeline_marks_the_death_and_folds_bystanders(render, clash):
    moments = [Moment(Phase.UNLOAD, f"teardown of lib{n}.so", f"x/lib{n}.so", died=n == 50) for n in range(51)]
    text = render(Result("check", (replace(clash, timeline=tuple(moments)),)))
    assert re.search(r"DIED.*teardown of lib50\.so|lib50\.so<em>died here", text)
    assert "teardown of 49 libraries" in text


def test_a_culprits_teardown_is_never_folded():
    moments = [Moment(Phase.UNLOAD, f"lib{n}", f"lib{n}") for n in range(9)]
    labels = [stop.label for stop in timeline_stops(moments, ["lib3"])]
    assert labels == ["teardown of 3 libraries", "lib3", "teardown of 5 libraries"]


def test_stacks_are_trimmed():
    python = [Frame("/usr/bin/python3", "" if n else "Py_FinalizeEx") for n in range(30)]
    main = Stack((Frame("a/liba.so", "_ZN3pkg6WidgetD2Ev"), *python, Frame("/usr/bin/python3", "_start")))
    worker = Stack((Frame("a/libb.so", offset=16),), is_main=False)
    assert stack_lines([main, worker, worker]) == [
        "main thread:",
        "  liba.so  pkg::Widget::~Widget()",
        "  python3  Py_FinalizeEx  (and 29 more frames)",
        "2 other threads:",
        "  libb.so  +0x10",
    ]


def test_scan_lists_ids_briefly():
    binaries = [BinaryRecord("scipy", f"{n}.so", None, ("__pybind11_internals_v11_system__",)) for n in range(40)]
    assert "  v11_system  scipy (40)\n" in render_terminal(Result("scan", binaries=tuple(binaries)))


def test_the_order_grid_tells_failed_passed_covered_and_untried_apart():
    runs = {("a", "b"): Status.CRASH, ("b", "a"): Status.PASS, ("c", "a", "b"): Status.PASS}
    records = tuple(ScenarioRecord(order, Ending.ALIVE, status, 1, 0) for order, status in runs.items())
    html = render_html(Result("check", scenarios=records))
    squares = {order: kind for kind, order in re.findall(r'class="square (\w+)" title="(\w, then \w)', html)}
    assert [squares[f"{a}, then {b}"] for a, b in ("ab", "ba", "cb", "bc")] == ["bad", "good", "faint", "blank"]
    assert not re.search(r"<script|<link|src=|url\(|@import|href=\"[^#]", html)


def test_a_long_order_names_every_package():
    order = (*(f"large.part{number}" for number in range(30)), "small")
    result = Result("check", scenarios=(ScenarioRecord(order, Ending.ALIVE, Status.PASS, 1, 0),))
    assert "large (30 modules), small" in render_terminal(result)


def test_junit_is_green_only_for_a_pass(clash, evidence):
    def totals(result):
        root = ElementTree.fromstring(render_junit(result))
        assert int(root.get("tests")) == len(root.findall(".//testcase")) > 0
        return int(root.get("failures")), int(root.get("errors"))

    crash = (ScenarioRecord(("alpha",), Ending.ALIVE, Status.CRASH, 1, 1),)
    assert totals(Result("scan")) == (0, 0)
    assert totals(Result("check", (clash,), scenarios=crash)) == (2, 0)
    assert totals(Result("check", (replace(clash, severity=Severity.WARNING),), scenarios=crash)) == (0, 0)
    assert totals(merge_cells("run", [evidence("a", gaps=(Gap("no index"),))])) == (0, 1)
    assert totals(merge_cells("run", [], [NotRun("a", "a Mac")])) == (0, 1)


def test_github_gets_ten_annotations_and_a_summary_of_all(clash, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "output"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    findings = tuple(replace(clash, message=f"clash {n}", output=("x" * 1900 + "\n") * 25) for n in range(30))
    assert report_result(Result("check", findings), argparse.Namespace()) == 1
    assert capsys.readouterr().out.count("\n::error ") == 10
    assert re.search(r"verdict<<\S+\nfail\n", (tmp_path / "output").read_text())
    summary = (tmp_path / "summary").read_text()
    assert (summary.count("### Error"), len(summary) < 2**20) == (30, True)


def test_a_result_that_cannot_be_saved_is_shown_and_is_not_a_pass(capsys, monkeypatch, tmp_path):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    assert report_result(Result("scan"), argparse.Namespace(json=tmp_path)) == 3
    assert "cannot write" in capsys.readouterr().out


def test_a_log_does_not_pay_for_rich():
    script = "import sys, coimport.cli.output as o; o.show_result(o.Result('scan')); sys.exit('rich' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
