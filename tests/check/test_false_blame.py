"""An exercise's own faults and habits are not laid on a package."""

import json
import shutil
import sys

import pytest

from helpers.native import check, files_of, library, package, scripted_modules
from helpers.tools import coimport, write_files


@pytest.fixture
def wheels(tmp_path):
    return scripted_modules(tmp_path / "dist", "alpha", {"_core": ""}), package(tmp_path, "beta")


def test_an_exercise_that_aborts_is_named_itself(wheels):
    ran = check(*wheels, exercises={"alpha._core": "import os\nos.abort()"})
    assert ran.first["message"] == "the exercise for alpha._core aborts in its own code"
    assert [file.endswith("exercise alpha._core.txt") for file in files_of(ran.first)] == [True]


@pytest.mark.parametrize("mistake", ["None.x", "import ctypes; ctypes.CDLL('libabsent.so.3')"])
def test_an_exercises_own_mistake_is_no_clash_with_what_it_imports(wheels, mistake):
    ran = check(*wheels, exercises={"alpha._core": f"import alpha._core, beta._core\n{mistake}"})
    assert ran.rules == ["fails-alone"]
    assert "beta" not in [culprit["distribution"] for culprit in ran.first["culprits"]]


def test_a_package_that_an_exercise_needs_for_its_failure_is_still_named(tmp_path):
    alpha = scripted_modules(tmp_path / "dist", "alpha", {"_core": ""})
    beta = scripted_modules(tmp_path / "dist", "beta", {"_core": "import os; os.umask(0o77)"})
    source = "import os\nos.umask(0)\nimport beta._core\nassert os.umask(0) == 0"
    ran = check(alpha, beta, exercises={"alpha._core": source})
    assert "also imports beta" in ran.first["message"]
    assert "separate processes" not in ran.text


@pytest.mark.parametrize("imports", ["alpha._core, beta, absent", "alpha._core, absent"])
def test_an_exercise_that_lacks_a_package_is_incomplete(wheels, imports):
    ran = check(*wheels, exercises={"alpha._core": f"import {imports}\nabsent.work()"})
    assert ran.code == 3, ran.text
    assert ran.rules == []
    assert "the exercise for alpha._core imports absent, which is not installed" in ran.text


def test_runs_of_an_exercise_keep_out_of_each_others_way(wheels, tmp_path):
    lock = write_files(tmp_path, {"lock": ""}) / "lock"
    source = f"import fcntl, time\nheld = open({str(lock)!r})\nfcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    ran = check(*wheels, "--repeat=2", exercises={"alpha._core": source + "time.sleep(0.2)"})
    assert ran.code == 0, ran.text


def test_an_exception_that_varies_by_itself_is_no_clash(wheels, tmp_path):
    count = tmp_path / "count"
    source = f"""
count = open({str(count)!r}, "a")
count.write(".")
try:
    int(None if count.tell() % 3 == 1 else "x")
except (TypeError, ValueError):
    count.close()
"""
    ran = check(*wheels, exercises={"alpha._core": source})
    assert ran.code == 0, ran.text
    assert len(count.read_text()) > 3


def test_a_library_that_the_system_lacks_is_no_suspect_for_the_users_own_error(tmp_path):
    """One package opens its library, and another links to it by name, as TensorRT's libs and bindings do."""
    site = tmp_path / "site"
    engine = library(tmp_path / "build", "libengine", "API int start() { return 1; }")
    bindings = library(engine.parent, "bindings", "API int start(); API int run() { return start(); }", flags=[engine])
    for wheel in (package(tmp_path, "libs", "", [engine]), package(tmp_path, "bindings", "", [bindings])):
        shutil.unpack_archive(wheel, site, "zip")
    command = [sys.executable, "-c", "import libs, bindings; None.x"]
    ran = coimport(
        "why", "--json=result.json", "--", *command, cwd=tmp_path, env={"PYTHONPATH": str(site)}, with_json=False
    )
    (finding,) = json.loads((tmp_path / "result.json").read_text())["findings"]
    assert "has no attribute 'x'" in ran.text
    assert (finding["rule"], finding["culprits"], finding["suspects"]) == ("command-failed", [], [])
