"""Faults that a plain import would not show, and ordinary things that must raise no alarm."""

import pytest

from helpers.adopters import offline_index
from helpers.native import MODULE, SO, aborts_after, check, files_of, library, package, scripted_modules
from helpers.tools import coimport, posix_only, write_files

RAISES_AFTER = "import sys\nif 'beta' in sys.modules: raise ImportError('in the way')"


@pytest.mark.parametrize("start", [RAISES_AFTER, "", "raise ImportError('never loads')"])
def test_a_failed_import_that_the_package_hides(tmp_path, start):
    code = "try:\n    from . import _fast\nexcept ImportError:\n    pass"
    modules = {"_fast": start, "_a": "", "_b": "", "_c": ""}
    ran = check(
        scripted_modules(tmp_path, "alpha", modules, code), package(tmp_path, "beta"), "--import=alpha", "--import=beta"
    )
    assert ran.code == (start == RAISES_AFTER), ran.text
    assert [files_of(each)[0] for each in ran.result["findings"]] == [f"alpha/_fast{MODULE}"] * ran.code


def test_a_class_that_silently_goes_missing(tmp_path):
    start = "import sys\nif 'beta' not in sys.modules:\n    class Mesh: pass"
    ran = check(scripted_modules(tmp_path, "alpha", {"_core": start}), package(tmp_path, "beta"))
    assert (ran.code, ran.first["order"], "Mesh" in ran.text) == (1, ["beta", "alpha._core"], True)


@pytest.mark.parametrize("count", [4, 9])
@pytest.mark.parametrize(("first", "second"), [("_m1", "_m3"), ("_m3", "_m1")])
def test_a_clash_among_the_lazy_modules_of_ones_own_wheel(tmp_path, count, first, second):
    modules = {f"_m{n}": "" for n in range(count)} | {second: aborts_after(f"alpha.{first}")}
    ran = check(scripted_modules(tmp_path, "alpha", modules))
    assert (ran.code, [each["order"] for each in ran.result["findings"]]) == (
        1,
        [[f"alpha.{first}", f"alpha.{second}"]],
    )


@pytest.mark.parametrize(
    "start", ["import os; os.abort()", aborts_after("alpha._a"), "import atexit, os; atexit.register(os.abort)"]
)
def test_a_module_that_is_never_loaded_is_an_error_only_in_ones_own_wheel(tmp_path, start):
    wheel = scripted_modules(tmp_path, "alpha", {"_a": "", "_b": "", "_c": "", "_private": start})
    assert check(wheel).code == 1
    ran = coimport("check", "alpha", env=offline_index(tmp_path))
    assert (ran.code, ran.rules) == (0, []), ran.text
    assert [each["module"] for each in ran.result["ledger"] if each["state"] == "left-out"] == ["alpha._private"]


def test_a_package_with_no_module_that_loads_is_incomplete(tmp_path):
    scripted_modules(tmp_path, "alpha", {"_a": "raise ImportError('no driver')"})
    ran = coimport("check", "alpha", env=offline_index(tmp_path))
    assert (ran.code, "no driver" in ran.text) == (3, True)


def test_a_library_that_only_ctypes_loads_is_in_the_ledger_and_a_pass_says_what_was_not_called(tmp_path):
    libraries = [library(tmp_path, name, "API int f() { return 1; }") for name in ("used", "spare")]
    ran = check(package(tmp_path, "alpha", "", libraries), package(tmp_path, "beta"), exercises={"beta": "sum([1])"})
    assert {each["file"]: each["state"] for each in ran.result["ledger"]} == {
        f"alpha/used{SO}": "loaded",
        f"alpha/spare{SO}": "scanned",
    }
    assert [note.partition(".")[0] for note in ran.result["notes"]] == ["Only imported, and never called: alpha"]


@pytest.mark.parametrize(
    "source",
    [
        "import beside_it, sys\nsys.exit(0)",
        "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\nunittest.main()",
        "import unittest\nclass T(unittest.TestCase):\n    @unittest.expectedFailure\n    def test_it(self): 1 / 0",
        "import time\nopen('scratch', 'x').close()\ntime.sleep(0.2)",
        "assert open('data/input.txt').read() == 'here'",
        "import os\nassert os.environ['PYTHON_APP_MODE'] == 'on'",
    ],
)
def test_an_exercise_is_an_ordinary_script(tmp_path, source):
    write_files(tmp_path, {"beside_it.py": "", "data/input.txt": "here"})
    wheels = package(tmp_path, "alpha"), package(tmp_path, "beta")
    ran = check(*wheels, exercises={"alpha": source}, cwd=tmp_path, env={"PYTHON_APP_MODE": "on"})
    assert (ran.code, (tmp_path / "scratch").exists()) == (0, False), ran.text


def test_an_exercise_that_imports_another_package_is_not_alone(tmp_path):
    wheels = package(tmp_path, "alpha"), package(tmp_path, "beta", aborts_after("alpha"))
    ran = check(*wheels, "--import=alpha", exercises={"alpha": "import beta"})
    assert (ran.code, ran.rules, "alone" in ran.first["message"]) == (1, ["unexplained-clash"], False)


def test_a_slow_import_is_no_hang(tmp_path):
    ran = check(package(tmp_path, "alpha", "import time; time.sleep(1.5)"), "--timeout=1")
    assert (ran.code, "given longer" in str(ran.result["not_tried"])) == (0, True), ran.text


@posix_only
def test_a_log_that_cannot_be_written_blames_no_wheel(tmp_path):
    fill = "import resource, signal\nsignal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
    fill += "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))"
    ran = check(package(tmp_path, "alpha", fill))
    assert (ran.code, ran.rules) == (3, []), ran.text


def test_a_projects_exercises_are_used(tmp_path):
    write_files(
        tmp_path, {"coimport.toml": 'exercises.alpha = "a.py"\nexercises.absent = "a.py"', "a.py": "raise KeyError"}
    )
    ran = check(package(tmp_path, "alpha"), cwd=tmp_path)
    assert (ran.code, ran.first["phase"], ran.result["modules"]) == (1, "exercise", ["alpha"])


def test_a_broken_config_nearby_is_told_of_and_stops_nothing(tmp_path):
    write_files(tmp_path, {"coimport.toml": "exercises = 3"})
    ran = check(package(tmp_path, "alpha"), cwd=tmp_path)
    assert (ran.code, "waivers were not used" in ran.text) == (0, True)


def test_a_clash_between_a_packages_own_imports_names_them(tmp_path):
    wheels = package(tmp_path, "front", "import alpha, beta"), package(tmp_path, "alpha")
    ran = check(*wheels, package(tmp_path, "beta", aborts_after("alpha")), "--import=front")
    assert (ran.rules, ran.first["order"]) == (["unexplained-clash"], ["alpha", "beta"])
