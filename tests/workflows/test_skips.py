"""In CI, only a listed skip passes."""

import os
import subprocess
import sys

import yaml

from helpers.skips import is_listed
from helpers.tools import REPOSITORY, write_files

SKIPPING = """
    import pytest
    def test_listed(): pytest.skip("this Python may park a thread at exit")
    def test_in_the_body(): pytest.skip("a tool is missing")
    @pytest.mark.skip(reason="later")
    def test_by_a_mark(): ...
"""
WHOLE_FILE = "import pytest; pytest.importorskip('not_installed')"


def summary_of_pytest(folder, no_skip):
    command = [sys.executable, "-m", "pytest", "-p", "helpers.skips", "--continue-on-collection-errors"]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY / "tests"), "COIMPORT_TESTS_NO_SKIP": no_skip}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout.splitlines()[-1]


def test_an_unlisted_skip_fails_only_in_ci(tmp_path):
    files = {"tests/check/test_shutdown.py": SKIPPING, "test_whole_file.py": WHOLE_FILE}
    write_files(tmp_path, files | {"pytest.ini": "[pytest]"})
    assert " 4 skipped in " in summary_of_pytest(tmp_path, "")
    assert " 1 failed, 1 skipped, 2 errors in " in summary_of_pytest(tmp_path, "1")


def test_a_missing_compiler_is_never_allowed():
    assert not is_listed("tests/check/test_clashes.py::test", "MSVC is not installed", "win32")
    assert not is_listed("tests/check/test_clashes.py::test", "clang++ is not installed", "darwin")
    assert not is_listed("tests/check/test_clashes.py::test", "wine is not installed", "linux")


def test_our_workflow_asks_for_that():
    workflow = yaml.safe_load((REPOSITORY / ".github/workflows/tests.yml").read_text("utf-8"))
    assert workflow["env"]["COIMPORT_TESTS_NO_SKIP"] == "1"
