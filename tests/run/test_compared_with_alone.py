"""What changes quietly beside a peer: the copy of a library, the type of an exception, and a private name."""

import pytest

from helpers.native import TAGS, library, package
from helpers.releases import Release
from helpers.tools import linux_only
from helpers.wheels import make_wheel

pytestmark = linux_only

OPEN = "ctypes.CDLL(os.path.join(os.path.dirname(__file__), {!r}), {})\n"
PRELOAD, USER = OPEN.format("libsolver.so", 0), "user = " + OPEN.format("user.so", 0)
LINKS = 'extern "C" int version(); API int run() { return version(); }'
ASKS = 'API int run() { return ((int (*)())FIND(OPEN("libsolver.so"), "version"))(); }'
BORROWS = """API int run(const char *name) {
    void *library = OPEN(name);
    return library ? dlclose(library) : -1;
}"""
ERRORS = """
import sys
class Error(Exception): pass
def same_name(): raise sys.modules["peer"].Error() if "peer" in sys.modules else Error()
def other_name(): raise KeyError() if "peer" in sys.modules else IndexError()
def failing(): return {}.popitem if "peer" in sys.modules else [].pop
def start_pool():
    from concurrent.futures import ThreadPoolExecutor
    global pool
    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()
def only_beside():
    if "peer" in sys.modules: raise KeyError()
"""
ATTEMPT = "def attempt(call):\n    try: call()\n    except Exception: pass\n"
ON_THREADS = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(3) as pool: list(pool.map(attempt, calls))
"""
OUTLIVES = """
import threading
threading.Thread(target=lambda: (threading.main_thread().join(), attempt(alpha.other_name))).start()
"""
ASSERTS = "import unittest\nunittest.TestCase().assertRaises(LookupError, alpha.other_name)"
RECURSES = "def down(): down()\nattempt(down)\n"
TRACES = "import trace\ntrace.Trace(trace=0).runfunc(int)\n"
ON_OLD_THREAD = "alpha.pool.submit(attempt, alpha.other_name).result()"
IN_DEL = "class Last:\n    def __del__(self, call=alpha.failing()): attempt(call)\nlast = Last()"
SWALLOWS = """
import contextlib
with contextlib.suppress(LookupError), alpha.other_name(): pass
"""
UNCHANGED = """
import sys, traceback
def test_called(argument):
    "Its docstring."
    with open(__file__), open(__file__):
        [].pop()
try: test_called(1)
except IndexError as error:
    first = test_called.__code__.co_firstlineno
    assert [frame.lineno - first for frame in traceback.extract_tb(error.__traceback__)] == [4, 3]
    assert error.__context__ is None
assert test_called.__doc__ == "Its docstring."
import marshal  # as a function is pickled by value, for a worker
type(attempt)(marshal.loads(marshal.dumps(attempt.__code__)), {"__builtins__": __builtins__})([].pop)
"""
BY_CHANCE = "import random\ncalls = random.choices([[].pop, {}.popitem], k=30)\n"


def solver(folder, version):
    source = f"API int version() {{ return {version}; }}"
    return library(folder, "libsolver", source, flags=["-Wl,-soname,libsolver.so"])


def release_with_a_solver(tmp_path, source, code):
    own = solver(tmp_path / "own", 1)
    flags = ["-Wl,-rpath,$ORIGIN", *([own] if source == LINKS else [])]
    files = {"alpha/libsolver.so": own, "alpha/user.so": library(tmp_path, "user", source, flags=flags)}
    release = Release(tmp_path)
    release.peers = [package(tmp_path / "native", "peer", "", [solver(tmp_path / "theirs", 2)])]
    files["alpha/__init__.py"] = f"import ctypes, os, sys\n{code}"
    make_wheel(release.dist, "alpha", files, tag=TAGS["linux"])
    return release


@pytest.mark.parametrize(
    ("source", "code", "exercise", "is_handed"),
    [
        (LINKS, PRELOAD + USER, "alpha.user.run()", True),
        (ASKS, USER + "user.run()", "alpha.user", True),
        (ASKS, USER, "alpha.user.run()", True),
        (LINKS, OPEN.format("libsolver.so", "os.RTLD_GLOBAL") + USER, "assert alpha.user.run() == 1", False),
        (LINKS, f"if 'peer' not in sys.modules: {USER}", "alpha", False),
        (ASKS, "own = " + PRELOAD + USER, "assert alpha.own.version() == 1", False),
    ],
    ids=["preloaded", "by-name-in-import", "by-name-in-exercise", "preloaded-globally", "not-wanted", "by-path"],
)
def test_a_peers_copy_of_a_bundled_library(tmp_path, source, code, exercise, is_handed):
    release = release_with_a_solver(tmp_path, source, code)
    assert release.run('[exercises]\nalpha = "use.py"', {"use.py": exercise}) == int(is_handed), release.ran.text
    assert [error["rule"] for error in release.errors] == (["library-name-clash"] if is_handed else [])


@pytest.mark.parametrize("asked", ["b'libsolver.so'", "b'linked.so'", "os.fsencode(here + '/libsolver.so')"])
def test_a_library_that_native_code_closes_again(tmp_path, asked):
    own = solver(tmp_path / "own", 1)
    user = library(tmp_path, "user", BORROWS, flags=["-Wl,-rpath,$ORIGIN"])
    linked = library(tmp_path, "linked", LINKS, flags=["-Wl,-rpath,$ORIGIN", own])
    release = Release(tmp_path)
    release.peers = [package(tmp_path / "native", "peer", "", [solver(tmp_path / "theirs", 2)])]
    package(release.dist, "alpha", f"assert lib.run({asked}) == 0", [user, own, linked])
    is_by_path = "here" in asked
    assert release.run() == (0 if is_by_path else 1), release.ran.text
    assert [error["rule"] for error in release.errors] == ([] if is_by_path else ["library-name-clash"])


def test_a_peers_copy_that_was_closed_again_takes_no_name(tmp_path):
    release = release_with_a_solver(tmp_path, LINKS, PRELOAD + USER)
    libraries = [library(tmp_path, "asker", BORROWS, flags=["-Wl,-rpath,$ORIGIN"]), solver(tmp_path / "theirs", 2)]
    release.peers = [package(tmp_path / "closing", "peer", "assert lib.run(b'libsolver.so') == 0", libraries)]
    assert release.run('[exercises]\nalpha = "use.py"', {"use.py": "assert alpha.user.run() == 1"}) == 0


@pytest.mark.parametrize("has_rpath", [False, True])
def test_a_library_of_the_build_that_native_code_closes_again(tmp_path, has_rpath):
    stray = library(tmp_path / "build", "libstray", "")
    source = f'API int run() {{ return dlclose(OPEN("{stray.name if has_rpath else stray}")); }}'
    flags = [f"-Wl,-rpath,{stray.parent}:$ORIGIN"] if has_rpath else []
    release = Release(tmp_path)
    package(release.dist, "alpha", "lib.run()", [library(tmp_path, "user", source, flags=flags)])
    assert release.run() == 1, release.ran.text
    assert [error["rule"] for error in release.errors] == ["build-folder-path"]


def test_a_call_in_the_tests_that_asks_for_the_library_by_name(tmp_path):
    release = release_with_a_solver(tmp_path, ASKS, USER)
    tests = {"use.py": "import alpha\nalpha.user.run()"}
    assert release.run('test-command = "python {project}/use.py"', tests) == 1, release.ran.text
    assert [error["rule"] for error in release.errors] == ["library-name-clash"]


@pytest.mark.parametrize(
    ("exercise", "detail"),
    [
        ("attempt(alpha.same_name)", "peer.Error, but alone it is alpha.Error"),
        ("calls = [alpha.other_name, [].pop]" + ON_THREADS, "KeyError, but alone it is IndexError"),
        ("try: alpha.only_beside()\nexcept KeyError: pass\nattempt(alpha.other_name)", "KeyError, but alone it is"),
        (OUTLIVES, "KeyError, but alone it is IndexError"),
        ("import atexit\natexit.register(attempt, alpha.other_name)", "KeyError, but alone it is IndexError"),
        (ASSERTS, "KeyError, but alone it is IndexError"),
        (RECURSES + ASSERTS, "KeyError, but alone it is IndexError"),
        (TRACES + SWALLOWS, "KeyError, but alone it is IndexError"),
        (ON_OLD_THREAD, "KeyError, but alone it is IndexError"),
        (IN_DEL, "KeyError, but alone it is IndexError"),
        (RECURSES + TRACES + UNCHANGED, None),
        ("attempt(alpha.only_beside)", None),
        (BY_CHANCE + "for call in calls: attempt(call)", None),
        (BY_CHANCE + "del calls[1:]" + ON_THREADS, None),
    ],
    ids=[
        "same-name",
        "thread",
        "after-another",
        "late-thread",
        "atexit",
        "assert-raises",
        "after-recursion",
        "after-tracing",
        "thread-of-the-import",
        "del-at-exit",
        "recurses-and-traces",
        "none-alone",
        "chance-in-a-loop",
        "chance-on-a-thread",
    ],
)
def test_another_type_of_exception(tmp_path, exercise, detail):
    release = Release(tmp_path)
    release.peers = [make_wheel(tmp_path / "other", "peer", {"peer.py": "class Error(Exception): pass"})]
    release.add({"_core": ""}, code=ERRORS + ("start_pool()" if exercise == ON_OLD_THREAD else ""))
    code = release.run('[exercises]\nalpha = "use.py"', {"use.py": ATTEMPT + exercise})
    assert code == (1 if detail else 0), release.ran.text
    if detail:
        assert detail in release.errors[0]["observations"][0]["detail"]


def test_private_names_are_missed_but_for_a_binding_librarys_own(tmp_path):
    core = """
import sys
class _Impl:
    def _step(self): pass
    def _pybind11_conduit_v1_(self): pass
class _Gone: pass
_helper = len
if 'peer' in sys.modules: del _Gone, _helper, _Impl._step, _Impl._pybind11_conduit_v1_
"""
    release = Release(tmp_path)
    release.add({"_core": core})
    assert release.run() == 1
    assert ": _Gone, _Impl._step, _helper" in release.errors[0]["observations"][0]["detail"]


def test_a_method_that_is_none_beside_the_peer(release):
    core = "import sys\nclass Impl:\n    def step(self): pass\nif 'peer' in sys.modules: Impl.step = None"
    release.add({"_core": core})
    assert release.run() == 1
    assert ": Impl.step" in release.errors[0]["observations"][0]["detail"]


def test_what_a_class_inherits_its_properties_and_its_other_names(tmp_path):
    core = """
import sys
alone = 'peer' not in sys.modules
class Base:
    def step(self): pass
class Child(Base if alone else object): pass
class Hidden:
    if alone: run = Base.step
class Shown(Hidden):
    if alone: size = property(Base.step)
class Moved(object if alone else Base):
    if alone: step = Base.step
Default = Base if alone else Child
Shown.Itself = Shown
del Hidden
"""
    release = Release(tmp_path)
    release.add({"_core": core})
    assert release.run() == 1
    assert release.errors[0]["observations"][0]["detail"].endswith(": Child.step, Default.step, Shown.run, Shown.size")
    assert "raises" not in release.errors[0]["message"]


def test_a_metaclass_and_submodules_that_only_an_import_finds(tmp_path):
    core = """
import sys
alone = 'peer' not in sys.modules
class Meta(type):
    if alone: size = property(lambda cls: 1)
class Shape(metaclass=Meta): pass
del Meta
for name in ['hidden', 'shown', *['gone'] * alone]:
    sys.modules[f'{__name__}.{name}'] = type(sys)(name)
if alone: sys.modules[__name__ + '.hidden'].run = len
else: shown = sys.modules[__name__ + '.shown']
"""
    release = Release(tmp_path)
    release.add({"_core": core})
    assert release.run() == 1
    detail = release.errors[0]["observations"][0]["detail"]
    assert detail.endswith(": Shape.size, hidden.run, sys.modules['scripted.gone']")


@pytest.mark.parametrize("loses_one", [False, True])
def test_names_that_vary_by_themselves_are_no_fault_and_hide_none(tmp_path, loses_one):
    core = "import os, sys\nclass Table: pass\nname = 'call_' + os.urandom(8).hex()\n"
    core += "globals()[name] = len\nsetattr(Table, name, len)\n"
    core += f"if not ({loses_one} and 'peer' in sys.modules): steady = len"
    release = Release(tmp_path)
    release.add({"_core": core})
    code = release.run('test-command = "python {project}/use.py"', {"use.py": "import alpha._core"})
    assert code == int(loses_one), release.ran.text
    if loses_one:
        assert release.errors[0]["observations"][0]["detail"].endswith(": steady")


def test_a_module_that_is_made_by_hand_and_never_executed(release):
    code = """
from importlib.util import find_spec, module_from_spec
core = module_from_spec(find_spec("alpha._core"))
"""
    release.add({"_core": "import sys\nif 'peer' not in sys.modules:\n    def work(): pass"}, code=code)
    error = release.one_error('excused."alpha._core" = "made by hand"')
    assert "missing from _core.so: work" in error["observations"][0]["detail"]


def test_a_library_that_is_asked_for_by_its_files_name_and_not_its_soname(tmp_path):
    release = release_with_a_solver(tmp_path, ASKS, "")
    source = "API int version() { return 1; }"
    own = library(tmp_path / "own", "libsolver", source, flags=["-Wl,-soname,libsolver.so.1"])
    package(release.dist, "alpha", "lib.run()", [tmp_path / "user.so", own])
    assert release.one_error()["rule"] == "library-name-clash"


@pytest.mark.parametrize(
    "opens",
    [
        "before = os.getcwd(); os.chdir(here); ctypes.CDLL('./libsolver.so'); os.chdir(before)",
        "with open(here + '/libsolver.so') as file: ctypes.CDLL(f'/proc/self/fd/{file.fileno()}')",
        "with tempfile.TemporaryDirectory() as new: os.symlink(here, new + '/x'); ctypes.CDLL(new + '/x/libsolver.so')",
    ],
    ids=["relative", "descriptor", "link"],
)
@pytest.mark.parametrize("source", [LINKS, ASKS], ids=["linked", "asked-for"])
def test_a_peers_copy_that_is_opened_by_another_path(tmp_path, source, opens):
    release = release_with_a_solver(tmp_path, source, USER + "user.run()")
    code = f"import ctypes, os, tempfile\nhere = os.path.dirname(__file__)\n{opens}"
    files = {"peer/__init__.py": code, "peer/libsolver.so": tmp_path / "theirs" / "libsolver.so"}
    release.peers = [make_wheel(tmp_path / "other", "peer", files, tag=TAGS["linux"])]
    error = release.one_error()
    assert (error["rule"], error["culprits"][0]["file"]) == ("library-name-clash", "peer/libsolver.so")


@pytest.mark.parametrize("wrapper", ["staticmethod", "property"])
def test_a_member_that_wraps_none_beside_the_peer(release, wrapper):
    source = f"import sys\nclass Model:\n    size = {wrapper}(None if 'peer' in sys.modules else lambda *_: 1)"
    release.add({"_core": source})
    assert "Model.size" in release.one_error()["observations"][0]["detail"]
