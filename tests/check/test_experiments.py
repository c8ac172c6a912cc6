"""The general experiments of `coimport why`, on libraries that really have each fault."""

import json
import os
import subprocess

import pytest

from helpers.faulty_packages import faulty_wheels, solver
from helpers.native import files_of, library
from helpers.tools import coimport, users_python, write_files

pytestmark = pytest.mark.xdist_group("experiments")
ON_THREADS = """
import os, threading, time
for _ in range(2):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.001)
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("experiments")


@pytest.fixture(scope="module")
def python(root):
    return users_python(root / "env", *faulty_wheels(root))


@pytest.fixture
def why(tmp_path, python):
    """Diagnose a program that also imports `quiet`, a native package that has no part in most faults."""

    def why(source, *flags):
        write_files(tmp_path, {"app.py": f"import quiet\n{source}"})
        saved = tmp_path / "result.json"
        arguments = ["why", "--json", saved, *flags, "--", python, "app.py"]
        ran = coimport(*arguments, cwd=tmp_path, with_json=False, env={"LC_ALL": "C.UTF-8"})
        ran.result = json.loads(saved.read_text())
        return ran

    return why


@pytest.fixture
def with_fix(tmp_path, python):
    """Run the program as a user of coimport_fix.py would, and return its exit code."""

    def with_fix():
        app = tmp_path / "app.py"
        app.write_text(f"import coimport_fix\n{app.read_text()}")
        return subprocess.run([python, app], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "fix"}).returncode

    return with_fix


def test_a_first_import_on_a_thread_that_ends(why, with_fix):
    ran = why(f"def work():\n    import bound\n    bound.lib.allocate()\n{ON_THREADS}", "--fix=fix")
    assert ran.rules == ["imported-on-a-thread"], ran.text
    assert files_of(ran.first) == ["bound/libbound.so"]
    assert with_fix() == 0


def test_a_clash_of_order_is_not_blamed_on_the_thread_that_imports(why):
    ran = why(f"def work():\n    import odd._core\n    odd._core.work()\n{ON_THREADS}")
    assert ran.rules == ["unexplained-clash"], ran.text
    assert ran.first["order"] == ["quiet", "odd._core"]


def test_an_early_import_that_helps_blames_no_other_package(why):
    source = "import os\nos.environ['LATE'] = '1'\nimport picky\npicky.work()"
    ran = why(source)
    assert [culprit["distribution"] for culprit in ran.first["culprits"]] == ["picky"], ran.text
    assert "quiet" not in ran.first["message"]
    assert "import picky first" in ran.first["today"]


def test_a_module_that_is_initialised_twice(why, with_fix):
    ran = why("import sys, once\ndel sys.modules['once']\nimport once", "--fix=fix")
    assert ran.rules == ["initialised-twice"], ran.text
    assert files_of(ran.first) == ["once.so"]
    assert with_fix() == 0


def test_a_forked_child_that_runs_its_parents_destructors(why, with_fix):
    source = "import os, sys, pool\npool.lib.work()\nif not os.fork():\n    sys.exit(7)\n"
    ran = why(f"{source}assert os.waitstatus_to_exitcode(os.wait()[1]) == 7", "--fix=fix")
    assert ran.rules == ["fork-after-threads"], ran.text
    assert files_of(ran.first) == ["pool/libpool.so"]
    assert with_fix() == 0


def test_a_forked_worker_that_crashes_for_want_of_its_threads(why, with_fix):
    source = """
import multiprocessing, pool
def job():
    pool.lib.work()
if __name__ == "__main__":
    job()
    worker = multiprocessing.get_context("fork").Process(target=job)
    worker.start()
    worker.join()
    assert worker.exitcode == 0
"""
    ran = why(source, "--fix=fix")
    assert ran.rules == ["fork-after-threads"], ran.text
    assert "spawn" in ran.first["today"]
    assert with_fix() == 0


@pytest.mark.parametrize("has_versions", [True, False])
def test_a_copy_outside_the_wheels_that_was_loaded_first(why, with_fix, tmp_path, has_versions):
    prefix = tmp_path / "prefix" / "lib"
    newer = solver(prefix, has_versions, ["solve", "more"])
    user = library(prefix, "libuser", 'extern "C" int more(); API int run() { return more(); }', flags=[newer])
    ran = why(f"import ctypes, early\nctypes.CDLL({str(user)!r})", "--fix=fix")
    assert ran.rules == ["other-copy-loaded-first"], ran.text
    assert ran.first["culprits"][0]["file"] == "early/early.so"
    assert str(newer) in ran.first["mechanism"]
    assert with_fix() == 0


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("import circles\ncircles.Circle().radius()", ["circles.so", "shapes.so"]),
        ("import fragile, circles\ncircles.Circle().radius()", ["circles.so", "shapes.so"]),
        ("import squares", ["squares.so", "shapes.so"]),
        ("import audio", ["audio/audio.so", "tensors/libtensors.so"]),
        ("import screen", ["screen/screen.so", "widgets/libwidgets.so"]),
    ],
    ids=[
        "a type grew",
        "and a bystander ends the trace",
        "a capsule is missing",
        "a symbol is missing",
        "a symbol has another version",
    ],
)
def test_a_module_that_was_built_against_another_version(why, source, files):
    ran = why(source)
    assert ran.rules == ["built-against-another-version"], ran.text
    assert files_of(ran.first) == files


@pytest.mark.parametrize(
    ("source", "taker"),
    [
        ("faulthandler.enable()\nmachine.lib.start()\nfaulthandler.disable()", "faulthandler"),
        ("machine.lib.start()\nsignal.signal(signal.SIGSEGV, signal.SIG_DFL)", "signal.signal"),
    ],
    ids=["faulthandler", "signal"],
)
def test_a_handler_that_python_takes_away(why, with_fix, source, taker):
    ran = why(f"import faulthandler, signal, machine\n{source}\nassert machine.lib.is_null(None)", "--fix=fix")
    assert ran.rules == ["signal-handler-taken"], ran.text
    assert ran.first["message"].startswith(f"{taker} takes away the handler that machine's libmachine.so")
    assert with_fix() == 0


def test_a_handler_that_another_library_replaces(why):
    ran = why("import machine, reporter\nmachine.lib.start()\nreporter.lib.install()\nmachine.lib.is_null(None)")
    assert ran.rules == ["signal-handler-taken"], ran.text
    assert files_of(ran.first) == ["reporter/libreporter.so", "machine/libmachine.so"]
    assert ran.first["today"].endswith("(not tried)")


def test_two_copies_of_a_library_that_lock_one_file(why):
    ran = why("import store, second\nassert store.lib.acquire(b'data')\nassert not second.lib.acquire(b'data')")
    assert ran.rules == ["file-locks-shared"], ran.text
    assert sorted(files_of(ran.first)) == ["second/libstore2.so", "store/libstore.so"]


def test_a_teardown_that_a_library_starts_with_exit(why):
    ran = why("import tidy, quitter\nquitter.lib.stop(0)")
    assert ran.rules == ["exit-without-finalizing"], ran.text
    assert files_of(ran.first) == ["tidy/libtidy.so", "quitter/libquitter.so"]


@pytest.mark.parametrize(
    ("ending", "files"), [("quitter.lib.stop(3)", ["quitter/libquitter.so"]), ("raise SystemExit(3)", [])]
)
def test_an_exit_code_is_put_down_only_to_a_library_that_exits(why, ending, files):
    ran = why(f"import quitter\n{ending}")
    assert ran.rules == ["command-failed"], ran.text
    assert files_of(ran.first) == files


def test_a_patch_that_comes_after_the_original_was_taken(why, with_fix):
    ran = why("import holder, patcher\nholder.make()", "--fix=fix")
    assert ran.rules == ["patched-too-late"], ran.text
    assert files_of(ran.first) == ["patcher/__init__.py", "holder/__init__.py"]
    assert with_fix() == 0


def test_a_stale_name_is_not_blamed_for_another_error_in_its_module(why):
    ran = why("import holder, patcher\nholder.parse('?')")
    assert ran.rules == ["command-failed"], ran.text
    assert ran.first["suspects"] == []


def test_a_library_that_needs_too_much_static_tls(why):
    ran = why("import bigtls")
    assert ran.rules == ["static-tls-exhausted"], ran.text
    assert files_of(ran.first) == ["bigtls/libbigtls.so"]
    assert ran.first["today"].startswith("run it with GLIBC_TUNABLES=")


def test_a_locale_is_blamed_on_the_linked_library_that_resets_it(why):
    ran = why("import speech, bound\nopen(__file__).read()  # é")
    assert ran.rules == ["process-state-changed"], ran.text
    assert files_of(ran.first) == ["speech/libvoice.so"]


@pytest.mark.parametrize(
    ("ending", "files"),
    [("assert 1 == 2", []), ("machine.lib.crash()", ["machine/libmachine.so"])],
    ids=["a Python error", "a crash"],
)
def test_hazards_that_are_not_the_cause_are_not_named(why, ending, files):
    source = f"""
import signal, sys, threading, circles, machine, second, store
store.lib.acquire(b"data"), second.lib.acquire(b"data")
machine.lib.start()
signal.signal(signal.SIGSEGV, signal.SIG_DFL)
del sys.modules["shapes"]
import shapes
thread = threading.Thread(target=__import__, args=["reporter"])
thread.start()
thread.join()
{ending}
"""
    ran = why(source)
    assert ran.rules == ["command-failed"], ran.text
    assert files_of(ran.first) == files
    assert ran.first["suspects"] == []
