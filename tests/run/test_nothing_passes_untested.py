"""Releases that die for their users, each beside a healthy twin. The wheels are given, so nothing is built."""

import sys

import pytest

from helpers.native import PYTHON_H, aborts_after, library, scripted_modules
from helpers.wheels import make_wheel

PEER = "import os, sys\ndef work():\n    if 'peer' in sys.modules: {}\n"
PYTEST = 'test-command = "pytest {project}/tests%s"\npolicy.require-exercises = true\n'


@pytest.fixture(params=[True, False], ids=["faulty", "healthy"])
def faulty(request):
    return request.param


@pytest.mark.parametrize("module", ["stat_tests._rank", "_kernels_sse2", "cuda-12._k"])
def test_no_module_is_dropped_for_its_name(release, module, faulty):
    release.add({"_core": "", module: aborts_after("peer") * faulty})
    assert release.run() == faulty, release.ran.text
    assert [each["order"] for each in release.errors] == [["peer", f"alpha.{module}"]] * faulty
    assert release.states == {"alpha._core": "imported", f"alpha.{module}": "imported"}


@pytest.mark.parametrize("others", [0, 8])
def test_a_module_is_imported_after_the_sibling_that_it_needs(release, others, faulty):
    needy = "import sys; assert 'alpha._z_base' in sys.modules\n" + aborts_after("peer") * faulty
    release.add({"_needy": needy, "_z_base": "", **{f"_m{n}": "" for n in range(others)}})
    assert release.run() == faulty, release.ran.text
    assert [each["order"] for each in release.errors] == [["peer", "alpha._z_base", "alpha._needy"]] * faulty


def test_alternative_builds_are_tried_apart(release):
    release.add(
        {"_avx2": aborts_after("alpha._plain"), "_plain": aborts_after("alpha._avx2")}, code="from . import _avx2"
    )
    assert release.run() == 1
    assert release.run('alternatives = [["alpha._avx2", "alpha._plain"]]') == 0, release.ran.text
    assert set(release.states.values()) == {"imported"}


def test_a_module_that_cannot_load_blocks_until_it_is_excused(release):
    release.add({"_core": "", "_cuda": "raise ImportError('no driver')"})
    assert release.run() == 1
    waiver = 'waivers = [{ rule = "fails-alone", culprit = "alpha", reason = "known" }]'
    assert (release.run(waiver), release.ran.code) == (3, 3), release.ran.text
    assert release.run('excused."alpha._cuda" = "needs a GPU"') == 0, release.ran.text
    assert release.states == {"alpha._core": "imported", "alpha._cuda": "left-out"}


def test_two_subjects_meet(release, faulty):
    release.add({"_core": ""})
    release.add({"_core": aborts_after("alpha._core") * faulty}, "beta")
    assert release.run() == faulty, release.ran.text
    assert [each["order"] for each in release.errors] == [["alpha._core", "beta._core"]] * faulty


def test_a_waiver_for_one_peer_does_not_hide_a_crash_beside_another(release, faulty):
    release.peers.append(make_wheel(release.root / "peers", "other", {"other.py": ""}))
    release.add({"_core": aborts_after("peer") + aborts_after("other") * faulty})
    assert release.run('waivers = [{ rule = "unexplained-clash", culprit = "peer", reason = "known" }]') == faulty
    assert [each["order"] for each in release.errors] == [["other", "alpha._core"]] * faulty


def test_an_exercise_that_only_defines_tests_has_them_run(release, faulty):
    release.add({"_core": PEER.format("os.abort()" if faulty else "pass")})
    files = {"smoke.py": "import alpha._core\ndef test_work():\n    alpha._core.work()\n"}
    assert release.run('exercises.alpha = "smoke.py"\npolicy.require-exercises = true', files) == faulty, (
        release.gate.text
    )


@pytest.mark.parametrize("source", ["def test_work(a_fixture): pass", "import alpha\ndef main(): pass"])
def test_an_exercise_that_does_nothing_is_none(release, source):
    release.add({"_core": ""})
    assert release.run('exercises.alpha = "smoke.py"\npolicy.require-exercises = true', {"smoke.py": source}) in (1, 3)
    assert "imports-only" in release.gate.rules


@pytest.mark.parametrize(
    ("command", "body", "passes"),
    [
        ("", "alpha._core.work()", True),
        ("", "__import__('pytest').skip()", False),
        (" -k nothing || true", "alpha._core.work()", False),
        (" | tee log", "alpha._core.work()", True),
        (" | tee log", "__import__('ctypes').string_at(0)", False),
        (" | tee log", "assert False", False),
    ],
)
def test_a_test_command_counts_only_if_tests_ran_and_lived(release, command, body, passes):
    release.add({"_core": PEER.format("pass")})
    files = {"tests/test_it.py": f"import alpha._core\ndef test_it():\n    {body}\n"}
    assert (release.run(PYTEST % command, files) == 0) == passes, release.ran.text
    assert ("1 test passed" in release.cell["test_command"]) == passes


def test_a_test_command_gets_the_wheel_and_not_the_sources(release, faulty):
    release.add({"_core": PEER.format("os.abort()" if faulty else "pass")}, code="from ._core import work")
    sources = {"alpha/__init__.py": "def work(): pass", "tests/__init__.py": ""}
    files = {**sources, "tests/test_it.py": "import alpha\ndef test_it():\n    alpha.work()\n"}
    assert release.run(PYTEST % "", files) == faulty, release.ran.text
    assert release.states == {"alpha._core": "exercised"}
    assert [each["culprits"][0]["distribution"] for each in release.errors] == ["alpha"] * faulty


def test_a_failing_test_command_is_diagnosed(release):
    release.peers = [make_wheel(release.root / "peers", "peer", {"peer.py": "import os; os.environ['MODE'] = 'x'"})]
    release.add({"_core": ""})
    files = {"tests/test_it.py": "import os, alpha._core\ndef test_it():\n    assert 'MODE' not in os.environ\n"}
    assert release.run(PYTEST % "", files) == 1
    assert [(each["rule"], each["culprits"][0]["file"]) for each in release.errors] == [
        ("process-state-changed", "peer.py")
    ]


ELSEWHERE = {
    "fork": "import os\nif not os.fork():\n    alpha._core.work()\n    os._exit(0)\nos.wait()",
    "spawn": "import multiprocessing as m\ndef job():\n    import alpha._core\n    alpha._core.work()\n"
    "if __name__ == '__main__':\n    p = m.get_context('spawn').Process(target=job)\n    p.start()\n    p.join()",
    "thread": "import threading\nthreading.Thread(target=alpha._core.work).start()",
    "worker": "import multiprocessing as m\np = m.get_context('fork').Process(target=alpha._core.work)\np.start()",
    "finalizer": "import weakref\nweakref.finalize(alpha, alpha._core.work)",
    "atexit": "import atexit\natexit.register(alpha._core.work)",
}


@pytest.mark.parametrize("where", ELSEWHERE)
@pytest.mark.parametrize("alone_too", [False, True])
def test_a_failure_that_ends_nothing_counts(release, where, alone_too):
    fault = "os.abort()" if where in ("fork", "spawn") else "raise ValueError('no')"
    release.add({"_core": PEER.format(fault).replace("'peer'", "'sys'" if alone_too else "'peer'")})
    code = release.run('exercises."alpha._core" = "smoke.py"', {"smoke.py": ELSEWHERE[where]})
    assert code == 1, release.ran.text
    needed = {"alpha._core"} if alone_too else {"alpha._core", "peer"}
    assert [set(error["order"]) for error in release.errors] == [needed]


def test_a_peer_whose_exercise_fails_leaves_the_cell_incomplete(release, faulty):
    release.add({"_core": ""})
    assert release.run('exercises.peer = "peer.txt"', {"peer.txt": f"assert not {faulty}"}) == 3 * faulty
    assert ("the exercise for the peer peer fails" in release.ran.text) == faulty


def test_a_peers_optional_module_is_only_a_ledger_entry(release):
    release.peers = [
        scripted_modules(release.root / "peers", "peer", {"_a": "", "_gpu": "raise ImportError('no driver')"})
    ]
    release.add({"_core": ""})
    assert release.run() == 0, release.ran.text
    (entry,) = [each for each in release.cell["ledger"] if each["module"] == "peer._gpu"]
    assert (entry["state"], entry["is_peer"], "no driver" in entry["reason"]) == ("left-out", True, True)


def test_a_peers_own_fault_at_exit_does_not_fail_the_projects_tests(release):
    release.peers = [
        make_wheel(release.root / "peers", "peer", {"peer.py": "import atexit, os; atexit.register(os.abort)"})
    ]
    release.add({"_core": ""})
    assert release.run(PYTEST % "", {"tests/test_it.py": "import alpha._core\ndef test_it(): pass"}) == 0, (
        release.ran.text
    )


CALLS = "import alpha._core\ndef test_it():\n    alpha._core.work()\n"


def test_a_waiver_hides_no_other_peer_from_a_test_command(release, faulty):
    release.peers.insert(0, make_wheel(release.root / "peers", "other", {"other.py": ""}))
    beside_other = "    assert 'other' not in sys.modules\n" * faulty
    waiver = 'waivers = [{ rule = "test-command-failed", culprit = "alpha", reason = "known" }]'
    release.add({"_core": PEER.format("os.abort()") + beside_other})
    assert release.run(PYTEST % "" + waiver, {"tests/test_it.py": CALLS}) == 0, release.ran.text
    assert sorted(each["order"][0] for each in release.cell["findings"] if each["waived"]) == ["other"] * faulty + [
        "peer"
    ]


@pytest.mark.parametrize(
    "fault", ["os._exit(0)", "t = __import__('threading').Thread(target=lambda: 1 / 0); t.start(); t.join()"]
)
def test_what_pytest_would_let_pass(release, fault):
    release.add({"_core": PEER.format(fault)})
    assert release.run(PYTEST % "", {"tests/test_it.py": CALLS}) == 1, release.ran.text


@pytest.mark.parametrize(
    ("command", "code"),
    [("python {project}/tests/test_it.py", 3), ("sh {project}/ci.sh", 1), ("python {project}/skips.py", 3)],
)
def test_a_script_that_tests_nothing_or_hides_a_failure_does_not_pass(release, command, code):
    release.add({"_core": PEER.format("raise ValueError")})
    skips = "import alpha._core, subprocess, sys\nsubprocess.call([sys.executable, '-m', 'pytest', '-k', 'nothing'])"
    files = {
        "tests/test_it.py": CALLS,
        "ci.sh": "python -c 'import alpha._core as c; c.work()' | cat",
        "skips.py": skips,
    }
    config = f'test-command = "{command}"\ntest-requires = ["pytest"]\npolicy.require-exercises = true'
    assert release.run(config, files) == code, release.ran.text


@pytest.mark.parametrize(
    ("rest", "code"), [("", 3), ("; print(alpha._core.__file__)", 3), ("; print(alpha._core.work())", 0)]
)
def test_a_command_that_only_imports_is_no_exercise(release, rest, code):
    release.add({"_core": PEER.format("pass")})
    config = f"test-command = 'python -c \"import alpha._core{rest}\"'\npolicy.require-exercises = true"
    assert release.run(config) == code, release.ran.text


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("PyMODINIT_FUNC PyInit__old_name() { return PyLong_FromLong(1); }", 1),
        ("API void *not_the_entry() { return PyLong_FromLong(1); }", 1),
        ("API int for_ctypes() { return 1; }", 0),
    ],
)
def test_a_module_whose_entry_is_misnamed_or_hidden_blocks(release, source, code):
    binary = library(release.root / "build", "fast", f"#include <Python.h>\n{source}", flags=PYTHON_H)
    files = {"alpha/__init__.py": "", "alpha/_fast.abi3.so": binary}
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    make_wheel(release.dist, "alpha", files, tag=f"{python}-{python}-manylinux_2_17_x86_64")
    assert release.run() == code, release.ran.text
    assert ("exports no PyInit__fast" in release.ran.text) == bool(code)
    assert release.run('excused."alpha._fast" = "the package loads it by hand"') == 0, release.ran.text


def test_tests_inside_the_package_need_not_be_in_the_wheel(release):
    release.add({"_core": PEER.format("pass")})
    files = {"alpha/__init__.py": "", "alpha/tests/__init__.py": "", "alpha/tests/test_it.py": CALLS}
    assert release.run(PYTEST.replace("/tests", "/alpha/tests") % "", files) == 0, release.ran.text
