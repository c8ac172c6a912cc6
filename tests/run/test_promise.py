"""Each kind of program that a pass promises, on a release that fails only there."""

import json
import shutil

import pytest

from coimport.hosts.cpu import cpu_features
from helpers.adopters import offline_index
from helpers.native import aborts_after, library, package, scripted_modules, solver_user
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel

EXERCISE = 'exercises."alpha._core" = "smoke.py"\n'
TESTS = 'test-command = "python {project}/check.py"\n'
LOADS_CORE = "from . import _core"
CRASHES_AT_EXIT = "struct Late { ~Late() { *(volatile int *) 0 = 1; } } late;"
WAIVER = '[[waivers]]\nrule = "{}"\nculprit = "{}"\nreason = "known"\n'


def blocked_by(release, *arguments, **options):
    """Run the release, and return its one error."""
    assert release.run(*arguments, **options) == 1, release.ran.text
    assert len(release.errors) == 1, release.ran.text
    return release.errors[0]


def excuses(release):
    return {record["excuse"] for record in release.cell["scenarios"] if "excuse" in record}


def fails_on_run(number, tmp_path, fault="os.abort()"):
    """Python that does `fault` the nth time that any process runs it."""
    count = f"import os\nf = open({str(tmp_path / 'count')!r}, 'a'); f.write('.'); f.flush()\n"
    return f"{count}if f.tell() == {number}: {fault}\n"


def test_a_dependency_that_only_a_peer_brings_in(release):
    release.add({"_core": "import peer"})
    error = blocked_by(release)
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
    assert "peer" in blocked_by(release)["order"]


def test_a_fault_beside_a_peer_that_the_exercise_prevents(release):
    at_exit = "import atexit, os, sys\nused = []\natexit.register(lambda: used or 'peer' in sys.modules and os.abort())"
    release.add({"_core": at_exit})
    error = blocked_by(release, EXERCISE, {"smoke.py": "alpha._core.used.append(1)"})
    assert set(error["order"]) == {"alpha._core", "peer"}


def test_a_dependency_that_is_declared_only_for_another_system(release):
    release.add({"_core": "import peer"}, requires=["peer; sys_platform == 'win32'"])
    assert "declare the dependency" in blocked_by(release)["maintainers"]


def test_a_library_that_only_the_machines_path_finds(release, tmp_path):
    library(tmp_path / "build", "libstray", "")
    release.add({"_core": "import ctypes; ctypes.CDLL('libstray.so')"})
    error = blocked_by(release, env={"LD_LIBRARY_PATH": str(tmp_path / "build")})
    assert error["fails_alone"]


def test_a_helper_that_only_the_source_tree_has(release):
    release.add({"_core": ""}, code="def work():\n    import helper")
    error = blocked_by(release, EXERCISE, {"smoke.py": "alpha.work()", "helper.py": ""})
    assert "No module named 'helper'" in error["observations"][0]["detail"]


@pytest.mark.parametrize(
    "code",
    [
        "import ctypes; ctypes.CDLL('{}/libstray.so')",
        "import sys; sys.path.append('{}'); import generated",
        "import os; open(os.path.join('{}', 'table.txt')).close()",
        "import os; os.listdir('{}')",
        "import os; back = os.getcwd(); os.chdir('{}'); open('table.txt').close(); os.chdir(back)",
        "import os; open(os.path.dirname('{}/lib') + '/table.txt').close()",
    ],
    ids=["library", "module", "data", "folder", "chdir", "neighbour"],
)
def test_a_file_behind_a_path_of_the_build_machine(release, tmp_path, code):
    build = write_files(tmp_path / "build", {"generated.py": "", "table.txt": ""})
    library(build, "libstray", "")
    release.add({"_core": ""}, code=code.format(build))
    error = blocked_by(release)
    assert error["rule"] == "build-folder-path"
    assert error["culprits"][0]["file"] == "alpha/__init__.py"


def test_a_path_of_the_build_machine_in_a_data_file(release, tmp_path):
    build = write_files(tmp_path / "build", {"table.txt": ""})
    code = "prefix = open(__path__[0] + '/prefix.txt').read().strip()\nopen(prefix + '/table.txt')"
    release.add({"_core": ""})
    make_wheel(release.dist, "tables", {"tables/__init__.py": code, "tables/prefix.txt": f"{build}\n"})
    error = blocked_by(release)
    assert (error["rule"], error["culprits"][0]["file"]) == ("build-folder-path", "tables/prefix.txt")


def test_a_dependencys_top_level_native_module_beside_its_package(release, tmp_path):
    built = scripted_modules(tmp_path / "first", "dep", {"native": aborts_after("alpha._core")})
    shutil.unpack_archive(built, tmp_path / "files", "zip")
    files = {"native.so": tmp_path / "files/dep/native.so", "dep/__init__.py": "", "other.py": ""}
    make_wheel(tmp_path / "index", "dep", files, tag=built.stem.split("-", 2)[2])
    release.add({"_core": ""}, requires=["dep"])
    assert release.run(env={"UV_FIND_LINKS": str(tmp_path / "index"), "UV_OFFLINE": "1"}) == 1, release.ran.text
    assert "native" in release.errors[0]["order"]


def test_a_cache_that_the_package_made_itself_is_no_file_of_the_build(release, tmp_path):
    cache = f"import os\npath = {str(tmp_path / 'cache.txt')!r}\n"
    release.add({"_core": ""}, code=f"{cache}open(path, 'r' if os.path.exists(path) else 'w').close()")
    assert release.run() == 0, release.ran.text


def test_one_of_many_modules_that_crashes_without_a_sibling(release):
    needy = "import os, sys\nif 'alpha._m0' not in sys.modules: os.abort()"
    release.add({**{f"_m{number}": "" for number in range(7)}, "_needy": needy})
    assert blocked_by(release)["order"] == ["alpha._needy"]


def add_a_misnamed_module(release, tmp_path, code):
    built = scripted_modules(tmp_path / "first", "alpha", {"_other": ""})
    shutil.unpack_archive(built, tmp_path / "files", "zip")
    files = {"alpha/_core.so": tmp_path / "files/alpha/_other.so", "alpha/__init__.py": code}
    make_wheel(release.dist, "alpha", files, tag=built.stem.split("-", 2)[2])


def test_a_module_with_no_entry_point_is_not_taken_for_a_library(release, tmp_path):
    add_a_misnamed_module(release, tmp_path, "")
    assert release.run() == 3
    assert "exports no PyInit__core" in release.cell["incomplete"][0]["message"]


def test_an_exercise_for_a_module_with_no_entry_point_is_no_config_error(release, tmp_path):
    add_a_misnamed_module(release, tmp_path, "def work():\n    from . import _core")
    assert blocked_by(release, EXERCISE, {"smoke.py": "alpha.work()"})["rule"] == "entry-point-missing"


def test_a_package_with_no_native_module(release, tmp_path):
    built = scripted_modules(tmp_path / "first", "alpha", {"_core": ""})
    shutil.unpack_archive(built, tmp_path / "files", "zip")
    files = {"alpha/_core.so": tmp_path / "files/alpha/_core.so", "alpha/__init__.py": ""}
    files["front/__init__.py"] = "import os; os.abort()"
    make_wheel(release.dist, "alpha", files, tag=built.stem.split("-", 2)[2])
    assert blocked_by(release)["order"] == ["front"]


def test_an_import_after_the_peer_has_worked(release):
    release.add({"_core": "import os, sys\nif hasattr(sys, 'worked'): os.abort()"})
    error = blocked_by(release, 'exercises.peer = "peer.py"', {"peer.py": "import sys; sys.worked = True"})
    assert error["observations"][0]["what"] == "import and use peer, then import alpha._core"


def test_an_import_after_its_own_native_dependency(release, tmp_path):
    scripted_modules(tmp_path / "index", "base", {"_base": ""}, "from . import _base")
    release.add({"_core": aborts_after("base") + "import base"}, requires=["base"])
    assert blocked_by(release, env=offline_index(tmp_path / "index"))["order"] == ["base", "alpha._core"]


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
    assert words in blocked_by(release, TESTS, {"check.py": script})["message"]


def test_a_crash_that_strikes_once_among_the_repeats(release, tmp_path):
    release.add({"_core": fails_on_run(30, tmp_path)})
    assert "1 of " in blocked_by(release)["observations"][0]["rate"]


def test_a_hang_that_strikes_once(release, tmp_path):
    release.add({"_core": fails_on_run(1, tmp_path, "__import__('time').sleep(600)")})
    assert "hangs" in blocked_by(release, "timeout = 6")["message"]


def test_a_crash_under_some_hash_seeds_gives_its_seed(release):
    release.add({"_core": "import os\nif hash('x') % 2 and os.environ['PYTHONHASHSEED'] != '0': os.abort()"})
    assert "with PYTHONHASHSEED=" in blocked_by(release)["observations"][0]["what"]


def test_a_fork_after_its_import(release):
    release.add({"_core": "import os; os.register_at_fork(before=os.abort)"})
    assert "when the process forks" in blocked_by(release)["message"]


def test_a_fork_only_after_the_peer_came_first(release):
    release.add({"_core": "import os, sys\nif 'peer' in sys.modules: os.register_at_fork(before=os.abort)"})
    assert blocked_by(release)["order"] == ["peer", "alpha._core"]


def test_an_ending_only_after_the_peer_came_first(release):
    release.add({"_core": "import os, sys\nif 'peer' in sys.modules: sys.excepthook = lambda *error: os.abort()"})
    release.endings = ["uncaught"]
    assert blocked_by(release)["order"] == ["peer", "alpha._core"]


def test_a_waived_misuse_in_a_finalizer_hides_no_later_crash(release, tmp_path):
    misuse = "__attribute__((destructor)) void end() { int *p = (int *)malloc(200); free(p); *(volatile int *)p = 1; }"
    crash = "__attribute__((destructor)) void end() { abort(); }"
    libraries = [library(tmp_path, "libsloppy", misuse), library(tmp_path, "libcrash", crash)]
    package(release.dist, "alpha", "ctypes.CDLL(here + '/libcrash.so')", libraries)
    error = blocked_by(release, WAIVER.format("library-torn-down", "libsloppy.so"))
    assert error["culprits"][0]["file"] == "alpha/libcrash.so"


def test_a_bundled_library_that_nothing_loads(release, tmp_path):
    dies = library(tmp_path, "libplugin", "struct Early { Early() { abort(); } } early;")
    release.add({"_core": ""})
    package(release.dist, "beta", libraries=[library(tmp_path, "libfine", ""), dies])
    assert blocked_by(release)["culprits"][0]["file"] == "beta/libplugin.so"


def test_a_library_that_stays_mapped_when_closed_needs_no_repeats(release, tmp_path):
    release.peers = [package(tmp_path / "holding", "peer", libraries=[library(tmp_path, "libheld", "")])]
    release.add({"_core": ""})
    assert release.run('repeat = 2\nunload = ["libheld"]') == 0, release.ran.text
    assert "stayed mapped" in release.ran.text


def test_a_peers_crash_at_exit_hides_none_of_ours(release, tmp_path):
    release.peers = [package(tmp_path / "dying", "peer", libraries=[library(tmp_path, "libdying", CRASHES_AT_EXIT)])]
    release.add({"_core": "import atexit, os, sys\natexit.register(lambda: 'peer' in sys.modules and os.abort())"})
    assert set(blocked_by(release)["order"]) == {"alpha._core", "peer"}


def test_a_peers_crashed_child_hides_none_of_ours(release, tmp_path):
    forks = "#include <sys/wait.h>\nstruct Forks { Forks() { if (%s) { if (!fork()) abort(); wait(0); } } } forks;"
    theirs = library(tmp_path, "libtheirs", forks % "true")
    release.peers = [package(tmp_path / "forking", "peer", "os.environ['PEER'] = '1'", [theirs])]
    package(release.dist, "alpha", libraries=[library(tmp_path, "libours", forks % 'getenv("PEER")')])
    assert blocked_by(release)["order"] == ["peer", "alpha"]


def test_a_waiver_for_one_module_hides_no_crash_of_another(release):
    release.add({"_bad": "import os; os.abort()", "_core": aborts_after("peer")})
    assert blocked_by(release, WAIVER.format("fails-alone", "_bad.so"))["order"] == ["peer", "alpha._core"]


def test_a_pth_file_that_kills_the_peer(release, tmp_path):
    release.peers = [package(tmp_path / "touchy", "peer", "if 'MODE' in os.environ: os.abort()")]
    release.add({"_core": ""})
    make_wheel(release.dist, "hook", {"hook.py": "", "hook.pth": "import os; os.environ['MODE'] = '1'"})
    release.run('peer-versions = "newest"')
    errors = [error for cell in release.ran.result["cells"] for error in cell["findings"]]
    assert ("install-breaks-peer", "hook.pth") in [(error["rule"], error["culprits"][0]["file"]) for error in errors]
    assert release.gate.code == 1


@pytest.mark.parametrize("path", ["data/table.bin", "{}-1.0.data/scripts/tool"])
def test_a_file_that_overwrites_the_peers(release, tmp_path, path):
    release.peers = [make_wheel(tmp_path / "other", "peer", {"peer.py": "", path.format("peer"): "theirs"})]
    release.add({"_core": ""})
    make_wheel(release.dist, "tables", {"tables.py": "", path.format("tables"): "ours"})
    assert blocked_by(release)["rule"] == "file-collision"


@pytest.mark.parametrize(
    ("ours", "theirs", "code"),
    [
        ("", "def go(): pass", 1),
        ("# a licence", "def go(): pass", 1),
        ("def go(): pass", "# a licence", 1),
        ("# a licence", "__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n__version__ = '1'", 0),
    ],
)
def test_only_a_namespace_may_share_its_init(release, tmp_path, ours, theirs, code):
    release.peers = [make_wheel(tmp_path / "other", "peer", {"peer/__init__.py": "", "peer/ops/__init__.py": theirs})]
    files = {"peer/ops/__init__.py": ours, "peer/ops/extra.py": "", "extra.py": ""}
    release.add({"_core": ""})
    make_wheel(release.dist, "extra", files)
    assert release.run() == code, release.ran.text
    assert [error["rule"] for error in release.errors] == ["file-collision"] * code


def test_a_peers_different_copy_of_a_bundled_library(release, tmp_path):
    release.peers = [solver_user(tmp_path / "theirs", "peer", ["more", "solve"])]
    release.add({"_core": ""})
    shutil.copy(solver_user(tmp_path / "ours", "beta", ["solve"]), release.dist)
    assert blocked_by(release)["rule"] == "library-name-clash"


def test_a_peer_with_no_module_that_can_be_imported(release, tmp_path):
    release.peers = [scripted_modules(tmp_path / "broken", "peer", {"_only": "raise ImportError('no driver')"})]
    release.add({"_core": ""})
    assert release.run() == 3
    assert "no native module of peer can be imported" in release.gate.text


def test_an_exercise_with_a_test_that_takes_an_argument(release):
    release.add({"_core": ""})
    assert release.run(EXERCISE, {"smoke.py": "def test_one(): pass\ndef test_two(size): pass"}) == 3
    assert "only pytest can run: test_two" in release.gate.text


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
    assert blocked_by(release)["order"] == ["alpha._m2"]


def test_a_waived_clash_hides_no_rare_crash(release, tmp_path):
    release.peers = [package(tmp_path / "rival", "peer", aborts_after("alpha"))]
    release.add({"_core": aborts_after("peer") + fails_on_run(25, tmp_path)})
    error = blocked_by(release, WAIVER.format("unexplained-clash", "peer"))
    assert "1 of " in error["observations"][0]["rate"]


def test_an_illegal_instruction_in_a_module_that_the_package_loads(release):
    too_new = "import os, signal; os.kill(os.getpid(), signal.SIGILL)"
    release.add({"_k_sse2": "", "_k_avx512": too_new}, code="from . import _k_sse2, _k_avx512")
    assert blocked_by(release)["phase"] == "import"


@pytest.mark.skipif("sse2" not in cpu_features(), reason="needs an x86 CPU that says what it has")
def test_a_trap_in_a_build_that_this_cpu_can_run(release):
    trap = "import os, signal; os.kill(os.getpid(), signal.SIGILL)"
    release.add({"_k_plain": "", "_k_sse2": trap}, code="from . import _k_plain")
    assert blocked_by(release)["order"] == ["alpha._k_sse2"]


def test_a_file_beside_an_exercise_does_not_stand_in_for_the_wheel(release):
    release.add({"_core": ""})
    files = {"use_peer.py": "len(dir(peer))", "alpha/__init__.py": "raise ImportError('the sources')"}
    assert release.run('exercises.peer = "use_peer.py"', files) == 0, release.ran.text


def test_an_exercise_may_use_the_peer_and_the_test_requirements(release, tmp_path):
    make_wheel(tmp_path / "index", "checker", {"checker.py": ""})
    release.add({"_core": ""})
    config = f'test-requires = ["checker"]\n{EXERCISE}'
    files = {"smoke.py": "import peer, checker\nlen(dir(alpha._core))"}
    assert release.run(config, files, env=offline_index(tmp_path / "index")) == 0, release.ran.text
    assert excuses(release) == {"exercise-needs-more"}


def test_a_wheel_whose_pth_file_imports_it(release, tmp_path):
    built = scripted_modules(tmp_path / "first", "alpha", {"_core": ""})
    shutil.unpack_archive(built, tmp_path / "files", "zip")
    files = {"alpha/_core.so": tmp_path / "files/alpha/_core.so", "alpha/__init__.py": LOADS_CORE}
    make_wheel(release.dist, "alpha", files | {"alpha.pth": "import alpha"}, tag=built.stem.split("-", 2)[2])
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
