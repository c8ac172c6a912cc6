"""A few of the generated releases. `nox -s escapes` takes a hundred."""

import subprocess
import sys

from helpers.tools import REPOSITORY, require_linux


def escapes(*arguments):
    require_linux("cc")
    command = [sys.executable, "-m", "escapes", "--seed=1", *arguments]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)


def test_plain_python_confirms_every_kind_of_release():
    done = escapes("--oracle-only", "--faulty=51", "--healthy=13")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "confirms 51 faulty and 13 healthy releases" in done.stdout
