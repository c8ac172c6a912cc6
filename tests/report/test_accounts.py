"""The ledger, versions, fixes and notes, in every format."""

import html
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest

from coimport.model.attempts import Frame, Stack
from coimport.model.findings import Finding, Gap, Severity, Verdict
from coimport.model.ledger import LedgerEntry, State
from coimport.model.plans import Peer
from coimport.model.results import NotRun, Remedy, Result, System, TriedVersion, WheelRecord
from coimport.model.targets import Depth
from coimport.release.results import merge_cells
from coimport.report.html import render_html
from coimport.report.junit import render_junit
from coimport.report.layout import plain
from coimport.report.markdown import render_markdown
from coimport.report.terminal import outcome_lines, overview_lines
from coimport.report.text import output_tail
from coimport.report.upstream import Reproduction, upstream_report

SYSTEM = System("Linux x86_64", "glibc 2.36", "3.11.7", "0.1.0", "2026-12-25")
LEDGER = (
    LedgerEntry("alpha", "alpha-1.tar.gz", State.LEFT_OUT, "an sdist is not run", is_release_file=True),
    LedgerEntry("alpha", "alpha/core.so", State.EXERCISED, module="alpha.core"),
    LedgerEntry("alpha", "alpha/cuda.so", State.LEFT_OUT, "needs a GPU", "alpha.cuda", excused=True),
    LedgerEntry("beta", "beta/libextra.so", State.SCANNED, "nothing loads it", is_peer=True),
)


def terminal(result):
    return plain(overview_lines(result, 120) + outcome_lines(result, 120))


@pytest.mark.parametrize("render", [terminal, render_markdown, render_html, render_junit])
def test_every_format_gives_the_whole_account(render, clash, evidence):
    finding = replace(clash, python_stack="File app.py, line 3", suspects=("beta changes PATH",))
    finding = replace(finding, message="lacks _ZN6solver4openEi")
    wheels = (WheelRecord("alpha", "alpha-1-cp311-cp311-linux_x86_64.whl", "0"),)
    cell = evidence("cp311-manylinux_x86_64-gcc", (finding,), wheels=wheels, ledger=LEDGER, ran_on=SYSTEM)
    result = replace(
        merge_cells("run", [replace(cell, test_command="pytest tests")]),
        ledger=LEDGER,
        versions=(TriedVersion("1.24.3", Verdict.FAIL),),
        remedies=(Remedy("constraints.txt", False, "no version works"),),
        notes=("Use `alpha<2`.",),
    )
    text = html.unescape(render(result)).replace("\\", "")
    wanted = [
        *("an sdist is not run", "needs a GPU", "1 exercised", "glibc 2.36", "pytest tests", "1.24.3", "alpha<2"),
        *("no version works", "File app.py", "beta changes PATH", "solver::open(int)", "upstream fix", "workaround"),
        "-linux_x86_64.whl" if render is render_junit else "gcc (linux_x86_64)",
    ]
    assert [each for each in wanted if each not in text] == []
    assert ("beta/libextra.so" in text) is (render in (render_markdown, render_html))


def test_peer_versions_against_cells(evidence, clash):
    def cell(name, version, findings=()):
        return evidence(name, findings, peers=(Peer("tensorrt-lean", (f"tensorrt-lean-bindings=={version}",)),))

    cells = [cell("cp39-win32", "10.10"), cell("cp39-win32-tensorrt-lean-10.2", "10.2", (clash,))]
    result = merge_cells("run", [cell("cp313t-win32", "10.10"), *cells], [NotRun("pp311-win32", "PyPy")])
    expected = """\
Versions of tensorrt-lean
  cell          10.2  10.10
  cp39-win32    fail  pass
  cp313t-win32  -     pass
"""
    assert expected in terminal(result)
    assert "fail<small>tensorrt-lean 10.2</small>" in render_html(result)
    assert all(f">{python}</th>" in render_html(result) for python in ("3.9", "3.13t", "PyPy 3.11", "10.2"))


def test_the_verdict_names_what_was_not_checked():
    result = Result("check", incomplete=(Gap("cannot install alpha: no index"), Gap("another")))
    assert "not checked: cannot install alpha (and 1 more)" in terminal(result)


def test_a_long_output_keeps_the_explanation_and_not_our_frames():
    ours = '  File "/x/coimport/probe/standalone/probe.py", line 9, in main\n    load()\n'
    frames = "".join(f'  File "lib{n}.py", line 1, in <module>\n    import next\n' for n in range(40))
    text = output_tail(f"It was compiled for NumPy 1.\nTraceback:\n{frames}{ours}ImportError: \n")
    assert text.startswith('It was compiled for NumPy 1.\nTraceback:\n  ...\n  File "lib38.py"')
    assert "probe" not in text


@pytest.mark.parametrize("home", ["/home/zoë doe/my env", r"C:\Users\zoë doe\env", "Z:/home/zoë/env", "file:///zoë"])
def test_an_upstream_report_has_no_path_of_this_machine(home, clash):
    finding = replace(
        clash,
        message=f"{home}/lib/site-packages/alpha/core.so lacks a symbol",
        output=f"cannot open {home}/data/a.txt or {home}/b.txt; see https://example.invalid/help/me",
        python_stack=f'  File "{home}\\app.py", line 1',
        stacks=(Stack((Frame(f"{home}/libx.so", "_ZN6solver4openEi"),)),),
        reproduce=f"coimport check --env {home}",
    )
    text = upstream_report(
        finding, Reproduction(("alpha==1.4", f"{home}/beta-2-py3-none-any.whl"), "import alpha"), SYSTEM
    )
    assert "zoë" not in text and "doe" not in text
    wanted = ["# alpha/core.so lacks", "open a.txt or b.txt", "https://example.invalid/help/me", '"app.py"', "glibc"]
    wanted += ["libx.so  solver::open(int)", "pip install alpha==1.4 beta-2-py3-none-any.whl\n", clash.maintainers]
    assert [each for each in wanted if each not in text] == []


@pytest.mark.parametrize("system", ["Linux", "Windows 10"])
def test_an_upstream_reports_script_runs_as_written(system, clash):
    script = "if 4 /2/ 1 < 3:\n\tprint('$a', \"%b%\", '```\\n')"
    text = upstream_report(clash, Reproduction(("a",), script), replace(SYSTEM, system=system))
    *_, source = shlex.split(text.partition("python -c ")[2].partition("\n```")[0].replace("\\\\", "\\\\\\\\"))
    assert subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stdout == "$a %b% ```\n\n"


@pytest.mark.parametrize("render", [terminal, render_markdown, render_html])
def test_a_large_release_says_each_thing_once(render, evidence):
    def cell(minor):
        warning = Finding("unpublishable-wheel", Severity.WARNING, f"refused: cp3{minor}", maintainers="repair it")
        return evidence(f"cp3{minor}-musllinux", (warning,), depth=Depth.SCANNED, peers=(Peer("ort", ("ort==2",)),))

    ids = [f"cp3{minor}-win32{older}" for minor in range(9, 14) for older in ("", "-ort-1.17")]
    text = render(merge_cells("run", [*map(cell, range(9, 14))], [NotRun(each, f"--cell {each}") for each in ids]))
    assert [text.count(each) for each in ("repair it", "refused: cp", "--cell CELL (cp39-win32, cp310")] == [1, 5, 1]
    assert [each for each in ("upstream fix", "Versions of", "tile good") if each in text] == []


def test_a_path_in_our_cache_starts_at_the_package():
    site = f"/home/me/.cache/coimport/environments/{'a' * 20}/lib/python3.13t/site-packages"
    assert output_tail(f'File "{site}/a/b.py": {site}/c.so') == 'File "a/b.py": c.so'


def test_a_traceback_is_shown_once_and_what_came_before_it_stays(clash):
    stack = 'Traceback (most recent call last):\n  File "a.py", line 1\nImportError: clash\n'
    for output, times in ((f"Built for NumPy 1.\n{stack}", 1), (f"Built for NumPy 1.\n{stack}Aborted\n", 2)):
        text = terminal(Result("why", findings=(replace(clash, python_stack=stack, output=output),)))
        assert (text.count("ImportError: clash"), "Built for NumPy 1." in text) == (times, True)


def test_many_modules_that_nothing_loaded_are_counted():
    unloaded = [LedgerEntry("alpha", f"{n}.so", State.SCANNED, "no import loaded it", f"alpha.m{n}") for n in range(40)]
    text = terminal(Result("check", ledger=(*LEDGER, *unloaded)))
    assert ("40 modules of alpha" in text, "alpha.cuda" in text, "alpha.m1" in text) == (True, True, False)
