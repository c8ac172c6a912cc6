"""Each kind of program that a pass promises, on a release that fails only there."""

import json

import pytest

from coimport.hosts.cpu import cpu_features
from helpers.adopters import offline_index
from helpers.native import aborts_after, library, package, scripted_binary, scripted_modules
from helpers.tools import coimport
from helpers.wheels import make_wheel

EXERCISE = 'exercises."alpha._core" = "smoke.py"\n'
TESTS = 'test-command = "python {project}/check.py"\n'
LOADS_CORE = "from . import _core"
CRASHES_AT_EXIT = "struct Late { ~Late() { *(volatile int *) 0 = 1; } } late;"
WAIVER = '[[waivers]]\nrule = "{}"\nculprit = "{}"\nreason = "known"\n'


def excuses(release):
    return {record["excuse"] for record in release.cell["scenarios"] if "excuse" in record}


def fails_on_run(number, tmp_path, fault="os.abort()"):
    """Python that does `fault` the nth time that any process runs it."""
    count = f"import os\nf = open({str(tmp_path / 'count')!r}, 'a'); f.write('.'); f.flush()\n"
    return f"{count}if f.tell() == {number}: {fault}\n"


def test_a_dependency_that_only_a_peer_brings_in(release):
    release.add({"_core": "import peer"})
    error = release.one_error()
    assert error["rule"] == "fails-alone"
    assert "declare the dependency" in error["maintainers"]


@pytest.mark.parametrize(("source", "code"), [(aborts_after("peer"), 1), ("", 0)])
def test_a_module_that_its_package_skips_beside_a_peer(release, source, code):
    release.add(
        {"_core": "", "_fast": source},
        code=f"import sys\n{LOADS_CORE}\n'peer' in sys.modules or __import__('alpha._fast')",
    )
    assert release.run() == code, release.ran.text
    assert ["peer", "alpha._fast"] in [record["order"] for record in release.cell["scenarios"]]


@pytest.mark.parametrize(
    ("marker", "code"),
    [("os_name == 'posix' or extra == 'a'", 1), ("(os_name == 'posix' or os_name == 'nt') and extra == 'a'", 0)],
)
def test_a_dependency_whose_marker_names_an_extra(release, tmp_path, marker, code):
    scripted_modules(tmp_path / "index", "dep", {"_d": aborts_after("alpha._core")}, "from . import _d")
    release.add({"_core": ""}, requires=[f"dep; {marker}"])
    assert release.run(env={"UV_FIND_LINKS": str(tmp_path / "index"), "UV_OFFLINE": "1"}) == code, release.ran.text


def test_a_peers_own_named_package_beside_the_one_with_its_binaries(release, tmp_path):
    files = {"peer/__init__.py": aborts_after("alpha._core"), "engine/__init__.py": ""}
    release.peers = [make_wheel(tmp_path / "other", "peer", files | {"engine/lib.so": library(tmp_path, "lib", "")})]
    release.add({"_core": ""})
    assert "peer" in release.one_error()["order"]


def test_a_fault_beside_a_peer_that_the_exercise_prevents(release):
    at_exit = "import atexit, os, sys\nused = []\natexit.register(lambda: used or 'peer' in sys.modules and os.abort())"
    release.add({"_core": at_exit})
    error = release.one_error(EXERCISE, {"smoke.py": "alpha._core.used.append(1)"})
    assert set(error["order"]) == {"alpha._core", "peer"}


def test_a_dependency_that_is_declared_only_for_another_system(release):
    release.add({"_core": "import peer"}, requires=["peer; sys_platform == 'win32'"])
    assert "declare the dependency" in release.one_error()["maintainers"]


def test_a_dependencys_top_level_native_module_beside_its_package(release, tmp_path):
    binary, tag = scripted_binary(tmp_path, "native", aborts_after("alpha._core"))
    files = {"native.so": binary, "dep/__init__.py": "", "other.py": ""}
    make_wheel(tmp_path / "index", "dep", files, tag=tag)
    release.add({"_core": ""}, requires=["dep"])
    assert release.run(env={"UV_FIND_LINKS": str(tmp_path / "index"), "UV_OFFLINE": "1"}) == 1, release.ran.text
    assert "native" in release.errors[0]["order"]


def test_one_of_many_modules_that_crashes_without_a_sibling(release):
    needy = "import os, sys\nif 'alpha._m0' not in sys.modules: os.abort()"
    release.add({**{f"_m{number}": "" for number in range(7)}, "_needy": needy})
    assert release.one_error()["order"] == ["alpha._needy"]


def add_a_misnamed_module(release, tmp_path, code):
    binary, tag = scripted_binary(tmp_path, "_other")
    files = {"alpha/_core.so": binary, "alpha/__init__.py": code}
    make_wheel(release.dist, "alpha", files, tag=tag)


def test_a_module_with_no_entry_point_is_not_taken_for_a_library(release, tmp_path):
    add_a_misnamed_module(release, tmp_path, "")
    assert release.run() == 3
    assert "exports no PyInit__core" in release.cell["incomplete"][0]["message"]


def test_an_exercise_for_a_module_with_no_entry_point_is_no_config_error(release, tmp_path):
    add_a_misnamed_module(release, tmp_path, "def work():\n    from . import _core")
    assert release.one_error(EXERCISE, {"smoke.py": "alpha.work()"})["rule"] == "entry-point-missing"


def test_a_package_with_no_native_module(release, tmp_path):
    binary, tag = scripted_binary(tmp_path, "_core")
    files = {"alpha/_core.so": binary, "alpha/__init__.py": ""}
    files["front/__init__.py"] = "import os; os.abort()"
    make_wheel(release.dist, "alpha", files, tag=tag)
    assert release.one_error()["order"] == ["front"]


def test_an_import_after_the_peer_has_worked(release):
    release.add({"_core": "import os, sys\nif hasattr(sys, 'worked'): os.abort()"})
    error = release.one_error('exercises.peer = "peer.py"', {"peer.py": "import sys; sys.worked = True"})
    assert error["observations"][0]["what"] == "import and use peer, then import alpha._core"


@pytest.mark.parametrize("requires", [["base"], ["alpha[fast]", "base; extra == 'fast'"]], ids=["plain", "own-extra"])
def test_an_import_after_its_own_native_dependency(release, tmp_path, requires):
    scripted_modules(tmp_path / "index", "base", {"_base": ""}, "from . import _base")
    release.add({"_core": aborts_after("base") + "import base"}, requires=requires)
    assert release.one_error(env=offline_index(tmp_path / "index"))["order"] == ["base", "alpha._core"]


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("assert 'peer' in sys.modules", "unless another package is imported first"),
        ("assert [*sys.modules, 'peer'].index('peer') < [*sys.modules, 'alpha'].index('alpha') + ALONE", "only when"),
    ],
    ids=["alone", "ours-first"],
)
def test_the_tests_in_each_order(release, test, words):
    release.add({"_core": ""})
    script = f"import sys\nALONE = 'peer' not in sys.modules\n{test}\nimport alpha._core"
    assert words in release.one_error(TESTS, {"check.py": script})["message"]


def test_a_crash_that_strikes_once_among_the_repeats(release, tmp_path):
    release.add({"_core": fails_on_run(30, tmp_path)})
    assert "1 of " in release.one_error()["observations"][0]["rate"]


def test_a_hang_that_strikes_once(release, tmp_path):
    release.add({"_core": fails_on_run(1, tmp_path, "__import__('time').sleep(600)")})
    assert "hangs" in release.one_error("timeout = 6")["message"]


def test_a_crash_under_some_hash_seeds_gives_its_seed(release):
    release.add({"_core": "import os\nif hash('x') % 2 and os.environ['PYTHONHASHSEED'] != '0': os.abort()"})
    assert "with PYTHONHASHSEED=" in release.one_error()["observations"][0]["what"]


def test_a_fork_after_its_import(release):
    release.add({"_core": "import os; os.register_at_fork(before=os.abort)"})
    assert "when the process forks" in release.one_error()["message"]


def test_a_fork_only_after_the_peer_came_first(release):
    release.add({"_core": "import os, sys\nif 'peer' in sys.modules: os.register_at_fork(before=os.abort)"})
    assert release.one_error()["order"] == ["peer", "alpha._core"]


def test_an_ending_only_after_the_peer_came_first(release):
    release.add({"_core": "import os, sys\nif 'peer' in sys.modules: sys.excepthook = lambda *error: os.abort()"})
    release.endings = ["uncaught"]
    assert release.one_error()["order"] == ["peer", "alpha._core"]


def test_a_waived_misuse_in_a_finalizer_hides_no_later_crash(release, tmp_path):
    misuse = "__attribute__((destructor)) void end() { int *p = (int *)malloc(200); free(p); *(volatile int *)p = 1; }"
    crash = "__attribute__((destructor)) void end() { abort(); }"
    libraries = [library(tmp_path, "libsloppy", misuse), library(tmp_path, "libcrash", crash)]
    package(release.dist, "alpha", "ctypes.CDLL(here + '/libcrash.so')", libraries)
    error = release.one_error(WAIVER.format("library-torn-down", "libsloppy.so"))
    assert error["culprits"][0]["file"] == "alpha/libcrash.so"


def test_a_bundled_library_that_nothing_loads(release, tmp_path):
    dies = library(tmp_path, "libplugin", "struct Early { Early() { abort(); } } early;")
    release.add({"_core": ""})
    package(release.dist, "beta", libraries=[library(tmp_path, "libfine", ""), dies])
    assert release.one_error()["culprits"][0]["file"] == "beta/libplugin.so"


def test_a_library_that_stays_mapped_when_closed_needs_no_repeats(release, tmp_path):
    release.peers = [package(tmp_path / "holding", "peer", libraries=[library(tmp_path, "libheld", "")])]
    release.add({"_core": ""})
    assert release.run('repeat = 2\nunload = ["libheld"]') == 0, release.ran.text
    assert "stayed mapped" in release.ran.text


def test_a_peers_crash_at_exit_hides_none_of_ours(release, tmp_path):
    release.peers = [package(tmp_path / "dying", "peer", libraries=[library(tmp_path, "libdying", CRASHES_AT_EXIT)])]
    release.add({"_core": "import atexit, os, sys\natexit.register(lambda: 'peer' in sys.modules and os.abort())"})
    assert set(release.one_error()["order"]) == {"alpha._core", "peer"}


def test_a_peers_crashed_child_hides_none_of_ours(release, tmp_path):
    forks = "#include <sys/wait.h>\nstruct Forks { Forks() { if (%s) { if (!fork()) abort(); wait(0); } } } forks;"
    theirs = library(tmp_path, "libtheirs", forks % "true")
    release.peers = [package(tmp_path / "forking", "peer", "os.environ['PEER'] = '1'", [theirs])]
    package(release.dist, "alpha", libraries=[library(tmp_path, "libours", forks % 'getenv("PEER")')])
    assert release.one_error()["order"] == ["peer", "alpha"]


def test_a_waiver_for_one_module_hides_no_crash_of_another(release):
    release.add({"_bad": "import os; os.abort()", "_core": aborts_after("peer")})
    assert release.one_error(WAIVER.format("fails-alone", "_bad.so"))["order"] == ["peer", "alpha._core"]


def test_a_peer_with_no_module_that_can_be_imported(release, tmp_path):
    release.peers = [scripted_modules(tmp_path / "broken", "peer", {"_only": "raise ImportError('no driver')"})]
    release.add({"_core": ""})
    assert release.run() == 3
    assert "no native module of peer can be imported" in release.gate.text


def test_an_exercise_with_a_test_that_takes_an_argument(release):
    release.add({"_core": ""})
    assert release.run(EXERCISE, {"smoke.py": "def test_one(): pass\ndef test_two(size): pass"}) == 3
    assert "cannot call: test_two" in release.gate.text


def test_builds_that_the_package_chooses_among_need_no_config(release):
    build = "import os, sys\nif hasattr(sys, 'taken'): os.abort()\nsys.taken = True\ndef solve(): pass"
    too_new = "import os, signal; os.kill(os.getpid(), signal.SIGILL)"
    release.add({"_k_sse2": build, "_k_plain": build, "_k_avx512": too_new}, code="from . import _k_sse2")
    assert release.run() == 0, release.ran.text
    assert release.states == {"alpha._k_sse2": "imported", "alpha._k_plain": "imported", "alpha._k_avx512": "left-out"}
    assert {"another-build", "for-another-cpu"} <= excuses(release)


def test_a_module_for_a_tkinter_that_this_python_lacks(release):
    release.add({"_core": "", "_tk": "import sys; sys.path.clear(); import tkinter"})
    assert release.run() == 0, release.ran.text
    assert release.states["alpha._tk"] == "left-out"
    assert excuses(release) == {"needs-tkinter"}


def test_two_modules_that_only_define_the_same_names_are_no_builds_of_one(release):
    release.add(
        {"_m1": "def work(): pass", "_m2": aborts_after("alpha._m1") + "def work(): pass"}, code="from . import _m1"
    )
    assert release.one_error()["order"] == ["alpha._m2"]


def test_a_waived_clash_hides_no_rare_crash(release, tmp_path):
    release.peers = [package(tmp_path / "rival", "peer", aborts_after("alpha"))]
    release.add({"_core": aborts_after("peer") + fails_on_run(25, tmp_path)})
    error = release.one_error(WAIVER.format("unexplained-clash", "peer"))
    assert "1 of " in error["observations"][0]["rate"]


def test_an_illegal_instruction_in_a_module_that_the_package_loads(release):
    too_new = "import os, signal; os.kill(os.getpid(), signal.SIGILL)"
    release.add({"_k_sse2": "", "_k_avx512": too_new}, code="from . import _k_sse2, _k_avx512")
    assert release.one_error()["phase"] == "import"


@pytest.mark.skipif("sse2" not in cpu_features(), reason="needs an x86 CPU that says what it has")
def test_a_trap_in_a_build_that_this_cpu_can_run(release):
    trap = "import os, signal; os.kill(os.getpid(), signal.SIGILL)"
    release.add({"_k_plain": "", "_k_sse2": trap}, code="from . import _k_plain")
    assert release.one_error()["order"] == ["alpha._k_sse2"]


def test_an_exercise_may_use_the_peer_and_the_test_requirements(release, tmp_path):
    make_wheel(tmp_path / "index", "checker", {"checker.py": ""})
    release.add({"_core": ""})
    config = f'test-requires = ["checker"]\n{EXERCISE}'
    files = {"smoke.py": "import peer, checker\nlen(dir(alpha._core))"}
    assert release.run(config, files, env=offline_index(tmp_path / "index")) == 0, release.ran.text
    assert excuses(release) == {"exercise-needs-more"}


def test_a_wheel_whose_pth_file_imports_it(release, tmp_path):
    binary, tag = scripted_binary(tmp_path, "_core")
    files = {"alpha/_core.so": binary, "alpha/__init__.py": LOADS_CORE}
    make_wheel(release.dist, "alpha", files | {"alpha.pth": "import alpha"}, tag=tag)
    assert release.run() == 0, release.ran.text


def test_a_wheel_of_libraries_that_another_wheel_loads(release, tmp_path):
    tag = scripted_modules(tmp_path / "first", "alpha", {"_core": ""}).stem.split("-", 2)[2]
    make_wheel(release.dist, "alpha-libs", {"alpha_libs/libwork.so": library(tmp_path, "libwork", "")}, tag=tag)
    opens = "import ctypes, os; ctypes.CDLL(os.path.dirname(__file__) + '/../alpha_libs/libwork.so')"
    release.add({"_core": ""}, code=f"{opens}\n{LOADS_CORE}", requires=["alpha-libs"])
    assert release.run() == 0, release.ran.text
    assert "Promised and run" in release.ran.text


def test_the_gate_misses_each_promised_program(release):
    from coimport.commands.gate import run_gate
    from coimport.config.load import load_project

    release.add({"_core": "", "_more": ""})
    files = {"smoke.py": "len(dir(alpha._core))", "peer.py": "len(dir(peer))", "check.py": "import alpha._core\ndir()"}
    assert release.run(f'{TESTS}{EXERCISE}exercises.peer = "peer.py"', files) == 0, release.ran.text
    (saved,) = (release.root / "coimport-out/evidence").iterdir()
    whole = json.loads(saved.read_text())
    records = whole["scenarios"]
    assert len(records) > 15
    damaged = [records[:index] + records[index + 1 :] for index in range(len(records))]
    damaged.append([{**record, "runs": 1} for record in records])
    for scenarios in damaged:
        saved.write_text(json.dumps({**whole, "scenarios": scenarios}))
        result = run_gate(release.root / "coimport-out", load_project(release.root))
        assert "promised program" in result.incomplete[0].message
    for part in ("entries", "partners"):
        saved.write_text(json.dumps({**whole, "roster": {**whole["roster"], part: whole["roster"][part][:-1]}}))
        assert coimport("gate", "coimport-out", cwd=release.root).code == 3
