"""`why` and `--fix` on this machine's own Python, with no compiler."""

import json
import os
import subprocess
import sys

import pytest

from helpers.native import package
from helpers.tools import coimport, users_python, write_files


@pytest.fixture
def wheels(tmp_path):
    """beta dies of a variable that alpha sets."""
    setter = package(tmp_path, "alpha", "os.environ['DATA_HOME'] = 'elsewhere'")
    return setter, package(tmp_path, "beta", "if 'DATA_HOME' in os.environ: os.abort()")


@pytest.fixture
def python(tmp_path, wheels):
    return users_python(tmp_path / "mon environnement é", *wheels)


@pytest.mark.parametrize(("order", "code"), [("alpha, beta", 1), ("beta, alpha", 0)])
def test_why_follows_a_command(tmp_path, python, order, code):
    write_files(tmp_path, {"app.py": f"import {order}"})
    words = [sys.executable, "-m", "coimport", "why", "--json=result.json", "--", python, "app.py"]
    done = subprocess.run(words, cwd=tmp_path, input=b"", capture_output=True)
    findings = json.loads((tmp_path / "result.json").read_text())["findings"]
    assert done.returncode == code, done.stdout + done.stderr
    assert [each["rule"] for each in findings] == ["process-state-changed"] * code, done.stdout


def test_a_fix_works_with_plain_python(tmp_path, wheels, python):
    ran = coimport("check", *wheels, "--fix", tmp_path / "fix")
    assert ran.code == 1, ran.text
    subprocess.run([python, "-c", "import coimport_fix, alpha, beta"], cwd=tmp_path / "fix", check=True)


def why(folder, *words, **options):
    command = [sys.executable, "-m", "coimport", "why", "--once", "--", *words]
    done = subprocess.run(command, cwd=folder, input=b"", capture_output=True, **options)
    return done.returncode, (done.stdout + done.stderr).decode(errors="replace")


def test_why_runs_the_python_on_the_path_and_not_its_own(tmp_path, python):
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    code, text = why(tmp_path, "python", "-c", "import beta", env=os.environ | {"PATH": path})
    assert code == 0, text


def test_why_runs_a_script_of_the_shell_with_its_arguments_whole(tmp_path):
    write_files(tmp_path, {"app.py": "import sys\nassert sys.argv[1:] == ['a b', 'c'], sys.argv"})
    if sys.platform == "win32":
        (tmp_path / "start.cmd").write_text(f'@"{sys.executable}" app.py %*')
    else:
        (tmp_path / "start").write_text(f'#!/bin/sh\n"{sys.executable}" app.py "$@"')
        (tmp_path / "start").chmod(0o755)
    program = "start.cmd" if sys.platform == "win32" else "./start"
    code, text = why(tmp_path, program, "a b", "c")
    assert code == 0, text


def test_a_job_that_the_first_run_leaves_runs_on(tmp_path):
    job = "import os, sys, time\nwhile not os.path.exists('go'): time.sleep(0.05)\nprint('done', file=sys.stderr)"
    source = f"import subprocess, sys\nsubprocess.Popen([sys.executable, '-c', {job!r}])"
    words = [sys.executable, "-m", "coimport", "why", "--once", "--", sys._base_executable, "-c", source]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=tmp_path, **pipes) as process:
        code = process.wait()
        (tmp_path / "go").touch()
        assert process.stderr.read().strip() == b"done"
    assert code == 0
