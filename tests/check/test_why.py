"""`coimport why`, on real commands in an environment that has no coimport."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from coimport import api
from coimport.hosts.wine import wine_environment
from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.targets import Platform
from helpers.native import SO, library, package, scripted_modules, solver_user
from helpers.tools import Ran, linux_only, posix_only, require, users_python, with_a_recorder, write_files

pytestmark = pytest.mark.xdist_group("why")
CLASH = "import quiet, alpha\nimport beta\n"
FAULTY = "API void crash() { *(volatile int *) 0 = 1; }"
FAULTY += "API void later() { atexit(crash); } API void block() { for (;;) NAP(1000); }"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mon environnement é")
    wheels = [
        solver_user(folder, "alpha", ["solve"]),
        solver_user(folder, "beta", ["solve", "more"]),
        package(folder, "faulty", "", [library(folder, "faulty", FAULTY)]),
        package(folder, "setter", "os.environ['DATA_HOME'] = '/elsewhere'\nos.environ['DECOY'] = '1'"),
        scripted_modules(folder / "dist", "quiet", {"_core": ""}, "from . import _core"),
        scripted_modules(
            folder / "dist",
            "odd",
            {"_core": "import os, sys\nlate = 'quiet' in sys.modules\ndef work(): late and os.abort()"},
        ),
    ]
    return users_python(folder / "env", *wheels, "pytest", "pytest-xdist")


@pytest.fixture
def why(tmp_path, python):
    def why(source, *flags, command=(python, "app.py"), **options):
        write_files(tmp_path, {"app.py": f"open('runs', 'a').write('.')\n{source}"})
        words = [sys.executable, "-m", "coimport", "why", "--json=result.json", *flags, "--", *command]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **{"input": ""} | options)
        return Ran(done.returncode, done.stdout + done.stderr, json.loads((tmp_path / "result.json").read_text()))

    return why


def runs(folder):
    return len((folder / "runs").read_text())


def test_a_healthy_command_runs_once_as_it_is(why, tmp_path):
    ran = why(
        "import quiet, os, sys\nprint(sys.stdin.read(), os.environ['MINE'])",
        input="typed",
        env=os.environ | {"MINE": "kept"},
    )
    assert (ran.code, runs(tmp_path), "typed kept" in ran.text, "ended cleanly" in ran.text) == (0, 1, True, True)


@linux_only
def test_a_clash_is_shrunk_to_its_imports_and_the_output_is_shown_once(why, python):
    def snapshot():
        return {path for path in python.parent.parent.rglob("*") if "__pycache__" not in path.parts}

    before = snapshot()
    ran = why(f"print('hel' + 'lo')\n{CLASH}")
    assert (ran.code, ran.rules, ran.first["order"]) == (1, ["library-name-clash"], ["alpha", "beta"])
    assert (ran.text.count("hello"), ran.text.count("--once"), snapshot()) == (1, 1, before)
    assert ran.first["reproduce"].startswith("coimport check alpha==1.0 beta==1.0")


@linux_only
@pytest.mark.parametrize("how", ["module", "shell", "child", "worker", "pytest"])
def test_however_python_is_started(why, python, tmp_path, how):
    lazy = "def test_it():\n    import alpha\n    import beta\n"
    worker = (
        "import multiprocessing as m\nif __name__ == '__main__':\n    m.get_context('spawn').Pool(1).apply(test_it)"
    )
    source, command = {
        "module": (f"{lazy}test_it()", [python, "-m", "app"]),
        "shell": (f"{lazy}test_it()", ["sh", "-c", f'cd . && "{python}" app.py']),
        "child": (
            "import subprocess, sys\nsys.exit(subprocess.call([sys.executable, '-c', 'import alpha, beta']))",
            [python, "app.py"],
        ),
        "worker": (lazy + worker, [python, "app.py"]),
        "pytest": (lazy, [python.with_name("pytest"), "-q", "app.py"]),
    }[how]
    ran = why(source, command=command)
    assert (ran.code, ran.rules) == (1, ["library-name-clash"]), ran.text


def test_a_cause_that_needs_the_program_is_proved_on_it(why, tmp_path, python):
    ran = why("import quiet, setter, os\nassert not os.getenv('DATA' + '_HOME')", "--fix=fix")
    assert (ran.rules, ran.first["order"], "DATA_HOME" in ran.first["message"]) == (
        ["process-state-changed"],
        ["setter"],
        True,
    )
    fixed = subprocess.run(
        [python, "-c", "import coimport_fix, app"], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "fix"}
    )
    assert fixed.returncode == 0
    assert ran.result["notes"] == [f"The command ran {runs(tmp_path) - 1} times in all."]


def test_an_unknown_clash_is_found_by_moving_imports(why, tmp_path):
    ran = why("import alpha, quiet, faulty, odd._core\nodd._core.work()")
    assert (ran.rules, ran.first["order"]) == (["unexplained-clash"], ["quiet", "odd._core"]), ran.text
    assert "import odd._core first" in ran.first["today"]
    assert runs(tmp_path) <= 14  # three of them show that it passes without quiet


@with_a_recorder
def test_a_crash_inside_one_package_names_its_file_and_no_bystander(why):
    ran = why("import quiet, setter, faulty, alpha\nfaulty.lib.crash()")
    assert (ran.code, [each["file"] for each in ran.first["culprits"]]) == (1, [f"faulty/faulty{SO}"]), ran.text
    assert "app.py" in ran.first["python_stack"] and ran.first["stacks"]


@pytest.mark.parametrize("runner", [["app.py"], ["-m", "pytest", "app.py"]])
def test_an_ordinary_error_is_no_clash(why, python, runner):
    ran = why(
        "import quiet, setter, alpha\ndef test_it():\n    assert 1 == 2\nif __name__ == '__main__': test_it()",
        command=[python, *runner],
    )
    assert (ran.code, ran.rules, ran.first["culprits"]) == (1, ["command-failed"], []), ran.text
    assert "no clash was found" in ran.first["message"] and "app.py" in ran.first["python_stack"]


@with_a_recorder
def test_a_crash_at_exit_that_xdist_does_not_report(why, python):
    ran = why(
        "def test_it():\n    import faulty\n    faulty.lib.later()", command=[python, "-m", "pytest", "-n1", "app.py"]
    )
    assert (ran.code, ran.first["culprits"][0]["file"], ran.first["phase"]) == (1, f"faulty/faulty{SO}", "unload"), (
        ran.text
    )


@linux_only
def test_once_only_watches(why, tmp_path):
    ran = why(CLASH, "--once")
    assert (ran.code, runs(tmp_path), ran.rules) == (1, 1, ["library-name-clash"])


@with_a_recorder
def test_repeat_hunts_a_rare_fault(why):
    source = "import faulty\nif len(open('runs').read()) == 3: faulty.lib.crash()"
    assert why(source).code == 0
    assert why(source, "--repeat=5").first["culprits"][0]["file"] == f"faulty/faulty{SO}"


@linux_only
def test_a_deadline_makes_a_hang(why):
    ran = why("import faulty\nfaulty.lib.block()", "--timeout=1", "--once")
    assert (ran.code, ran.first["culprits"][0]["file"], "hangs" in ran.first["message"]) == (
        1,
        f"faulty/faulty{SO}",
        True,
    )


@linux_only
def test_ctrl_c_shows_where_it_was(python, tmp_path):
    source = "import faulty\nopen('ready', 'w').close()\nfaulty.lib.block()"
    words = [sys.executable, "-m", "coimport", "why", "--", python, "-c", source]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "ready").exists() and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        text = process.communicate()[0]
    assert (process.returncode, "interrupted in faulty's faulty.so" in text, "line 3" in text) == (1, True, True), text


@posix_only
@pytest.mark.parametrize(
    ("command", "words"), [(["no-such-program"], "no such command"), (["true"], "no Python"), ([], "no command")]
)
def test_a_command_that_cannot_be_watched(why, command, words):
    ran = why("", command=command)
    assert (ran.code, words in ran.text) == (2, True), ran.text


@linux_only
def test_as_a_function(python):
    assert [each.rule for each in api.why([python, "-c", CLASH]).findings] == ["library-name-clash"]


@linux_only
def test_a_windows_command(why, tmp_path):
    require("wine")
    wine_environment()
    wheels = [
        solver_user(tmp_path, "alpha", ["solve"], "windows"),
        solver_user(tmp_path, "beta", ["solve", "more"], "windows"),
    ]
    environment = provide_environment(find_interpreter(Platform.WINDOWS, None), list(map(str, wheels)))
    ran = why("import alpha, beta", command=["wine", environment.python, "app.py"])
    assert (ran.code, ran.rules, ran.result["depth"]) == (1, ["library-name-clash"], "wine"), ran.text


def test_a_failure_of_the_first_run_only_blames_nobody(why):
    ran = why("import setter, quiet, alpha\nassert len(open('runs').read()) > 1", "--fix=fix")
    assert (ran.rules, ran.first["culprits"], ran.result["remedies"]) == (["command-failed"], [], [])
    assert ran.result["notes"][-1] == "Nothing was written to fix: no package was found at fault."


def test_a_lucky_streak_is_no_proof(why):
    ran = why("import setter, quiet, alpha\nassert len(open('runs').read()) % 9 not in (1, 2)")
    assert (ran.rules, ran.first["culprits"]) == (["command-failed"], []), ran.text


def test_an_ordinary_failing_test_does_not_hide_the_cause_of_a_crash(why, python):
    tests = "def test_a(): assert 0\ndef test_b():\n    if os.getenv('DATA_HOME'): faulty.lib.crash()"
    ran = why(f"import os, setter, faulty\n{tests}", command=[python, "-m", "pytest", "app.py"])
    assert ran.rules == ["process-state-changed"], ran.text


def test_a_crash_under_pytest_shows_the_users_frames_and_suspects_no_import_of_its_fault_handler(why, python):
    ran = why("import os, quiet\ndef test_it():\n    os.abort()", "--once", command=[python, "-m", "pytest", "app.py"])
    report = ran.text.rpartition("error[command-failed]")[2].partition("\nfail: ")[0]
    assert 'app.py", line 4, in test_it' in report
    assert not any(noise in report for noise in ("pluggy", "suspect")), report


@linux_only
def test_faulthandler_leaves_room_on_the_signal_stack(why):
    """Its own is so small that the recorder's handler, on top of its handler, can write past the end."""
    source = """
import ctypes, faulthandler
faulthandler.enable()
stack = (ctypes.c_size_t * 3)()
ctypes.CDLL(None).sigaltstack(None, stack)
assert stack[2] >= 256 * 1024, stack[2]
"""
    ran = why(source, "--once")
    assert ran.code == 0, ran.text


def test_a_fix_module_that_the_program_imports_outlives_later_runs(why, tmp_path):
    why("import setter, os\nassert not os.getenv('DATA_HOME')", "--fix=.")
    first = (tmp_path / "coimport_fix.py").read_text()
    cured = "import coimport_fix, setter, os\nassert not os.getenv('DATA_HOME')\n"
    assert why(cured, "--fix=.").code == 0
    why(cured + "assert not os.getenv('DECOY')", "--fix=.")
    assert (tmp_path / "coimport_fix.py").read_text() == first
    assert why(f"import coimport_fix_2\n{cured}assert not os.getenv('DECOY')").code == 0


@pytest.mark.parametrize(
    ("source", "is_quoted"), [(CLASH, False), ("import setter, os\nassert not os.getenv('DATA_HOME')", True)]
)
def test_the_bug_report_quotes_the_program_only_if_its_imports_pass(why, tmp_path, source, is_quoted):
    ran = why(f"customer = 'Contoso'\n{source}", "--fix=fix")
    report = (tmp_path / "fix" / "report.md").read_text()
    assert "failed the same way in a fresh environment" in report
    assert ("Contoso" in report) == is_quoted
    assert ("read it before you share" in " ".join(ran.text.split())) == is_quoted
