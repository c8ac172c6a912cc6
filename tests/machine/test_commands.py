"""`why` and `--fix` on this machine's own Python, with no compiler."""

import json
import subprocess
import sys

import pytest
from uv import find_uv_bin

from helpers.native import package
from helpers.tools import coimport, write_files


@pytest.fixture
def wheels(tmp_path):
    """beta dies of a variable that alpha sets."""
    setter = package(tmp_path, "alpha", "os.environ['DATA_HOME'] = 'elsewhere'")
    return setter, package(tmp_path, "beta", "if 'DATA_HOME' in os.environ: os.abort()")


@pytest.fixture
def python(tmp_path, wheels):
    root = tmp_path / "mon environnement é"
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, root], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", root, *wheels], check=True)
    return root / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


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
