"""Each mechanism of death at exit, from a library that really dies that way."""

import os
import sys

import pytest

from helpers.native import HERE, SO, SUFFIXES, check, files_of, library, package
from helpers.tools import linux_only, posix_only, with_a_recorder

PLUGIN = """
static struct State { int *volatile data = new int(1); ~State() { data = nullptr; } } state;
API void release() { *state.data = 0; }
"""
# At -O2 the destructor's call is a jump, so its library is on no stack.
USER = """
static struct Handle { void (*release)() = nullptr; ~Handle() { if (release) release(); } } handle;
API void attach(const char *path) { handle.release = (void (*)())FIND(OPEN(path), "release"); }
API void detach() { handle.release(); handle.release = nullptr; }
"""

ends_late_threads = pytest.mark.skipif(
    sys.version_info >= (3, 13), reason="this Python may park a thread that takes the GIL at exit, so nothing crashes"
)
with_a_strict_heap = pytest.mark.skipif(
    sys.platform == "win32" and "WINEPREFIX" in os.environ, reason="inside Wine a bad free is forgiven"
)


def died_in(finding):
    return [moment["library"] or moment["label"] for moment in finding["timeline"] if moment["died"]]


def with_plugin(folder, platform, more=""):
    libraries = [library(folder, "user", USER, platform), library(folder, "plugin", PLUGIN, platform)]
    code = f"lib.attach(os.fsencode(os.path.join(here, {libraries[1].name!r})))\n{more}"
    return package(folder, "alpha", code, libraries, platform)


@with_a_recorder
def test_a_library_torn_down_before_its_user(tmp_path, platform):
    ran = check(with_plugin(tmp_path, platform), platform=platform)
    user, plugin = (f"alpha/{name}{SUFFIXES[platform]}" for name in ("user", "plugin"))
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "library-torn-down", "unload")
    assert files_of(ran.first) == [user, plugin]
    assert [moment["library"] for moment in ran.first["timeline"] if moment["library"]] == [plugin, user]
    assert died_in(ran.first) == [user]


def test_its_twin_that_releases_early_passes(tmp_path, platform):
    ran = check(with_plugin(tmp_path, platform, "import atexit; atexit.register(lib.detach)"), platform=platform)
    assert (ran.code, ran.rules) == (0, [])


@posix_only
def test_without_a_recorder_the_phase_is_still_right(tmp_path):
    """This is how macOS and musl are probed."""
    ran = check(with_plugin(tmp_path, HERE), env={"COIMPORT_NO_RECORDER": "1"})
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "crash-at-exit", "unload")
    assert ran.first["culprits"][0]["distribution"] == "alpha"


@with_a_recorder
def test_a_destructor_that_calls_python_too_late(tmp_path, platform):
    source = """
static struct Late { int (*ensure)(); void (*call)(void *); void *object;
                     ~Late() { ensure(); call(object); puts("unreachable"); } } late;
API void keep(int (*ensure)(), void (*call)(void *), void *object) {
    late.ensure = ensure, late.call = call, late.object = object;
}
"""
    code = "api = ctypes.pythonapi\nlib.keep(api.PyGILState_Ensure, api.PyObject_Repr, ctypes.py_object(sys.modules))"
    late = library(tmp_path, "late", source, platform)
    ran = check(package(tmp_path, "alpha", code, [late], platform), platform=platform)
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "python-called-after-exit", "unload")
    assert files_of(ran.first)[0] == f"alpha/{late.name}"


def test_a_python_thread_that_never_ends_is_not_put_down_to_a_binary(tmp_path):
    code = "import threading\nthreading.Thread(target=threading.Event().wait).start()"
    ran = check(package(tmp_path, "alpha", code, [library(tmp_path, "idle", "")]), "--timeout=2")
    assert (ran.rules, files_of(ran.first)[0]) == (["thread-running-at-exit"], "alpha/__init__.py"), ran.text


@linux_only
def test_a_thread_that_outlives_what_it_uses(tmp_path):
    source = """
static struct Table { int *volatile data = new int; ~Table() { data = nullptr; NAP(5000); } } table;
static void *work(void *) { for (;;) { *table.data += 1; NAP(1); } }
API void start() { pthread_t thread; pthread_create(&thread, nullptr, work, nullptr); }
"""
    ran = check(package(tmp_path, "alpha", "lib.start()", [library(tmp_path, "worker", source)]))
    assert (ran.code, ran.first["rule"], files_of(ran.first)[0]) == (1, "thread-running-at-exit", f"alpha/worker{SO}")


@linux_only
@ends_late_threads
def test_watching_does_not_hand_the_gil_to_a_thread_that_waits_for_it_at_exit(tmp_path):
    """With the GIL, even for a moment, the thread would finish and the process would live."""
    source = """
static int (*ensure)(); static void (*release)(int);
static void *work(void *) noexcept { release(ensure()); return nullptr; }
API void start(int (*take)(), void (*give)(int)) {
    pthread_t thread; ensure = take, release = give; pthread_create(&thread, nullptr, work, nullptr); NAP(200);
}
static struct Slow { ~Slow() { NAP(1000); } } slow;
"""
    code = "import atexit\napi = ctypes.pythonapi\nsys.setswitchinterval(0.5)\n"
    code += "atexit.register(ctypes.PyDLL(lib._name).start, api.PyGILState_Ensure, api.PyGILState_Release)"
    ran = check(package(tmp_path, "alpha", code, [library(tmp_path, "worker", source)]))
    assert (ran.code, ran.rules) == (1, ["thread-running-at-exit"])


@with_a_recorder
def test_a_deadlock_shows_where_the_thread_waits(tmp_path, platform):
    source = """
#ifdef _WIN32
static struct Stuck { ~Stuck() { WaitForSingleObject(CreateEventA(0, 0, 0, 0), INFINITE); puts("woke"); } } stuck;
#else
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct Stuck { ~Stuck() { pthread_mutex_lock(&lock); pthread_mutex_lock(&lock); puts("woke"); } } stuck;
#endif
"""
    stuck = library(tmp_path, "stuck", source, platform)
    ran = check(package(tmp_path, "alpha", "", [stuck], platform), "--timeout=6", platform=platform)
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "deadlock-at-exit", "unload")
    assert files_of(ran.first)[0] == died_in(ran.first)[0] == f"alpha/{stuck.name}"
    assert f"alpha/{stuck.name}" in [frame["library"] for frame in ran.first["stacks"][0]["frames"]]


@with_a_recorder
@with_a_strict_heap
def test_a_free_on_the_wrong_heap(tmp_path, platform):
    source = """
#ifdef _WIN32
static void *volatile block = HeapAlloc(HeapCreate(0, 0, 0), 0, 64);
#else
static char arena[256];
static void *volatile block = arena + 64;
#endif
static struct Owner { ~Owner() { free(block); puts("freed"); } } owner;
"""
    owner = library(tmp_path, "owner", source, platform)
    ran = check(package(tmp_path, "alpha", "", [owner], platform), platform=platform)
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "wrong-heap-free", "unload")
    assert files_of(ran.first)[0] == f"alpha/{owner.name}"


@with_a_recorder
@with_a_strict_heap
def test_a_block_freed_twice(tmp_path, platform):
    source = "API void twice() { void *volatile a = malloc(64), *volatile b = malloc(64); free(a); free(b); free(b); }"
    owner = library(tmp_path, "owner", source, platform)
    ran = check(
        package(tmp_path, "alpha", "", [owner], platform), exercises={"alpha": "alpha.lib.twice()"}, platform=platform
    )
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "wrong-heap-free", "exercise")


@with_a_recorder
def test_a_slow_and_noisy_exit_passes(tmp_path, platform):
    source = 'static struct Slow { ~Slow() { fputs("Segmentation fault? No.\\n", stderr); NAP(700); } } slow;'
    slow = library(tmp_path, "slow", source, platform)
    ran = check(package(tmp_path, "alpha", "", [slow], platform), platform=platform)
    assert (ran.code, ran.rules) == (0, [])
    assert [moment["library"] for moment in ran.result["scenarios"][0]["timeline"]][-1] == f"alpha/{slow.name}"


def test_objects_stay_alive_until_shutdown_and_releasing_them_is_tried(tmp_path):
    code = """
class Session:
    def __del__(self, finalizing=sys.is_finalizing, abort=os.abort):
        if finalizing():
            abort()
"""
    ran = check(package(tmp_path, "alpha", code), exercises={"alpha": "session = alpha.Session()"})
    assert (ran.code, ran.first["phase"], died_in(ran.first)) == (1, "finalize", ["interpreter finalization"])
    assert "delete the objects" in ran.first["fix"]


def test_an_uncaught_exception_is_an_ending(tmp_path):
    ran = check(package(tmp_path, "alpha", "sys.excepthook = lambda *error: os.abort()"))
    endings = {record["ending"]: record["status"] for record in ran.result["scenarios"]}
    assert (ran.code, endings) == (1, {"alive": "pass", "sys-exit": "pass", "uncaught": "crash"})


@linux_only
@ends_late_threads
def test_a_daemon_thread_is_opt_in(tmp_path):
    source = "API void call(void (*back)()) noexcept { NAP(2); back(); }"
    code = "back = ctypes.CFUNCTYPE(None)(lambda: None)\nimport time\n"
    code += "class Slow:\n    def __del__(self, sleep=time.sleep): sleep(0.2)\nkeep = Slow()"
    wheel, exercises = (
        package(tmp_path, "alpha", code, [library(tmp_path, "busy", source)]),
        {"alpha": "alpha.lib.call(alpha.back)"},
    )
    assert check(wheel, exercises=exercises).code == 0
    ran = check(wheel, "--ending=daemon-thread", "--repeat=3", exercises=exercises)
    assert (ran.code, ran.first["rule"]) == (1, "thread-running-at-exit")
    assert "--ending daemon-thread" in ran.first["reproduce"]


@with_a_recorder
@pytest.mark.parametrize(
    ("plugin", "status"), [("", "pass"), ("static struct Bad { ~Bad() { *(volatile int *)0 = 1; } } bad;", "crash")]
)
def test_closing_a_named_library(tmp_path, platform, plugin, status):
    libraries = [library(tmp_path, "core", "", platform), library(tmp_path, "plugin", plugin, platform)]
    ran = check(
        package(tmp_path, "alpha", "", libraries, platform), "--unload=plugin", "--unload=core", platform=platform
    )
    closed = {record["unload"]: record["status"] for record in ran.result["scenarios"] if record["unload"]}
    assert closed == {f"alpha/{libraries[0].name}": "not-applicable", f"alpha/{libraries[1].name}": status}
    assert ran.code == (status == "crash")
    assert status == "pass" or (ran.first["phase"], files_of(ran.first)[0]) == ("unload", f"alpha/{libraries[1].name}")
