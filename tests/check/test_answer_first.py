"""`coimport why` tells what it knows as soon as it does, and Ctrl-C loses none of it."""

import json
import re
import signal
import subprocess
import sys
import time

import pytest

from helpers.native import library, package, solver_user
from helpers.tools import Ran, coimport, users_python

pytestmark = pytest.mark.xdist_group("answer-first")
NEEDS_NO_VARIABLE = "import setter\nassert not os.getenv('DATA_HOME')"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    frees_twice = "API void free_twice() { void *volatile block = malloc(8); free(block); free(block); }"
    wheels = [
        package(folder, "careless", "", [library(folder, "libcareless", frees_twice)]),
        solver_user(folder, "alpha", ["solve"], "linux"),
        solver_user(folder, "beta", ["solve", "more"], "linux"),
        package(folder, "setter", "os.environ['DATA_HOME'] = '/elsewhere'"),
    ]
    return users_python(folder / "env", *wheels)


@pytest.fixture
def interrupted(tmp_path, python):
    """Press Ctrl-C in the first run that finds the file `once`. Return the result, and what was printed before."""

    def interrupted(source, once, *flags):
        waiting, progress = tmp_path / "waiting", tmp_path / "progress"
        (tmp_path / "app.py").write_text(f"""
import os, time
if os.path.exists({str(tmp_path / once)!r}):
    open({str(waiting)!r}, "w").close()
    time.sleep(600)
open("ran", "w").close()
{source}
""")
        words = [sys.executable, "-m", "coimport", "why", "--json=result.json", *flags, "--", python, "app.py"]
        with (
            progress.open("w") as errors,
            subprocess.Popen(
                words, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True
            ) as process,
        ):
            while not waiting.exists() and process.poll() is None:
                time.sleep(0.05)
            before = progress.read_text()
            process.send_signal(signal.SIGINT)
            report = process.communicate()[0]
        return Ran(process.returncode, report, json.loads((tmp_path / "result.json").read_text())), before

    return interrupted


def test_ctrl_c_during_the_remedies_keeps_the_finding_and_those_written(interrupted, tmp_path):
    ran, before = interrupted(NEEDS_NO_VARIABLE, "fix/coimport_fix.py", "--fix=fix")
    assert "error[process-state-changed]" in before
    assert "wrote coimport_fix.py" in before
    assert ran.code == 130
    assert "error[process-state-changed]" in ran.text
    assert ran.rules == ["process-state-changed"]
    assert ran.result["remedies"][0]["file"] == "coimport_fix.py"
    assert ran.result["incomplete"][0]["message"] == "interrupted before the end"
    assert (tmp_path / "fix" / "coimport_fix.py").exists()


def test_a_cause_that_one_run_proves_is_printed_before_the_next(interrupted):
    ran, before = interrupted("import alpha, beta", "ran")
    assert "error[library-name-clash]" in before
    assert ran.rules == ["library-name-clash"]


def test_so_is_a_way_of_dying_that_the_stack_proves(interrupted):
    ran, before = interrupted("import careless\ncareless.lib.free_twice()", "ran")
    assert "error[wrong-heap-free]" in before
    assert ran.rules == ["wrong-heap-free"]


def test_ctrl_c_before_the_proof_keeps_the_failure_and_names_no_cause(interrupted):
    ran, before = interrupted(NEEDS_NO_VARIABLE, "ran")
    assert "error[" not in before
    assert ran.rules == ["command-failed"]
    assert ran.result["incomplete"][0]["message"] == "interrupted before the cause was tested by experiment"


def test_progress_says_what_is_tried_and_how_many_runs_are_left(python, tmp_path):
    (tmp_path / "app.py").write_text(f"import os\n{NEEDS_NO_VARIABLE}")
    ran = coimport("why", "--", python, "app.py", cwd=tmp_path, with_json=False)
    assert re.search(r"running the command, with .*DATA_HOME.* \(about \d+ runs left\)", ran.text), ran.text
