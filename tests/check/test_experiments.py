"""The general experiments of `coimport why`, on libraries that really have each fault."""

import json
import os
import subprocess
import sysconfig

import pytest

from helpers.native import PYTHON_H, files_of, library, package, scripted_modules
from helpers.tools import coimport, users_python, write_files
from helpers.wheels import make_wheel

pytestmark = pytest.mark.xdist_group("experiments")
PYTHON = f"cp{sysconfig.get_config_var('py_version_nodot')}"

# Its start-up gives the whole process a heap that belongs to the loading thread.
THREAD_BOUND = """
#include <sys/mman.h>
static int *heap;
static void release(void *page) { mprotect(page, 4096, PROT_NONE); }
__attribute__((constructor)) static void start() {
    pthread_key_t key;
    heap = (int *) mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_key_create(&key, release);
    pthread_setspecific(key, heap);
}
API int allocate() { return ++*heap; }
"""
# It signals its worker for each job, and once more from a static destructor.
POOL = """
#include <sys/syscall.h>
static volatile long worker;
static void *serve(void *) { worker = syscall(SYS_gettid); for (;;) pause(); }
API void work() {
    pthread_t thread;
    if (!worker) pthread_create(&thread, 0, serve, 0);
    while (!worker) NAP(1);
    if (syscall(SYS_tgkill, getpid(), worker, 0)) abort();
}
static struct Stopper { ~Stopper() { if (worker) work(); } } stopper;
"""
# As a virtual machine does, it finds a null pointer by letting the read fault.
MACHINE = """
#include <setjmp.h>
#include <signal.h>
static sigjmp_buf back;
static void on_fault(int) { siglongjmp(back, 1); }
API void start() { struct sigaction action = {}; action.sa_handler = on_fault; sigaction(SIGSEGV, &action, 0); }
API int is_null(volatile int *pointer) { if (sigsetjmp(back, 1)) return 1; return *pointer && 0; }
API void crash() { abort(); }
"""
REPORTER = """
#include <signal.h>
static void report(int) { abort(); }
API void install() { struct sigaction action = {}; action.sa_handler = report; sigaction(SIGSEGV, &action, 0); }
"""
# Like SQLite, it keeps its own record of what the process has locked.
STORE = """
#include <fcntl.h>
static int is_held;
API int acquire(const char *path) {
    struct flock lock = {F_WRLCK};
    return !is_held && (is_held = fcntl(open(path, O_RDWR | O_CREAT, 0600), F_SETLK, &lock) == 0);
}
"""
BIG_TLS = """
static __thread char cache[1 << 16] __attribute__((tls_model("initial-exec")));
API char *mine() { return cache; }
"""
ONCE = """
static int execute(PyObject *) {
    static char *table = (char *) malloc(64);
    static bool was_built;
    if (was_built) *(volatile char *) table = 0;
    table = nullptr, was_built = true;
    return 0;
}
static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *) execute}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "once", nullptr, 0, nullptr, slots};
PyMODINIT_FUNC PyInit_once() { return PyModuleDef_Init(&definition); }
"""
# This version of Shape has a field that its users' headers lack, and no capsule.
SHAPES = """
struct Shape { PyObject_HEAD long added; };
static PyTypeObject type = {PyVarObject_HEAD_INIT(nullptr, 0) "shapes.Shape", sizeof(Shape)};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "shapes", nullptr, -1};
PyMODINIT_FUNC PyInit_shapes() {
    type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE;
    type.tp_new = PyType_GenericNew;
    type.tp_init = [](PyObject *self, PyObject *, PyObject *) { ((Shape *) self)->added = 1; return 0; };
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddType(module, &type);
    return module;
}
"""
# It checks the size of the type that it extends as Cython's modules do, and in Cython's words.
CIRCLES = """
struct OldShape { PyObject_HEAD };
struct Circle { OldShape shape; long *radius; };
static PyTypeObject type = {PyVarObject_HEAD_INIT(nullptr, 0) "circles.Circle", sizeof(Circle)};
static PyObject *radius(PyObject *self, PyObject *) {
    long *value = ((Circle *) self)->radius;
    return PyLong_FromLong(value ? *value : 0);
}
static PyMethodDef methods[] = {{"radius", radius, METH_NOARGS}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "circles", nullptr, -1};
PyMODINIT_FUNC PyInit_circles() {
    type.tp_base = (PyTypeObject *) PyObject_GetAttrString(PyImport_ImportModule("shapes"), "Shape");
    if (type.tp_base->tp_basicsize > (Py_ssize_t) sizeof(OldShape)) {
        PyErr_WarnFormat(nullptr, 0, "shapes.Shape size changed, may indicate binary incompatibility. "
            "Expected %zd from C header, got %zd from PyObject", sizeof(OldShape), type.tp_base->tp_basicsize);
    }
    type.tp_methods = methods;
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddType(module, &type);
    return module;
}
"""
# It cannot bear a collection as it starts. The loader's trace stands in for the allocations that move one there.
FRAGILE = """
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fragile", nullptr, -1};
PyMODINIT_FUNC PyInit_fragile() {
    if (getenv("LD_DEBUG") && PyGC_IsEnabled()) abort();
    return PyModule_Create(&definition);
}
"""
SQUARES = """
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "squares", nullptr, -1};
PyMODINIT_FUNC PyInit_squares() {
    return PyCapsule_Import("shapes._C_API", 0) ? PyModule_Create(&definition) : nullptr;
}
"""
# Its global counts on Python's atexit handlers.
TIDY = """
static bool is_closed;
API void close_all() { is_closed = true; }
static struct Checker { ~Checker() { if (!is_closed) *(volatile int *) 0 = 1; } } checker;
"""
PATCHES_QUEUE = """
import queue
class Queue(queue.Queue):
    pass
queue.Queue = Queue
"""
HOLDS_QUEUE = """
import queue
from queue import Queue
def make():
    assert isinstance(Queue(), queue.Queue)
def parse(text):
    return int(text)
"""
READS_LOCALE = "#include <locale.h>\nAPI char *current() { return setlocale(LC_ALL, 0); }"
RESETS_LOCALE = """
#include <locale.h>
__attribute__((constructor)) static void start() { if (!setlocale(LC_ALL, "C")) abort(); }
"""
OPENS_AUDIO = "import ctypes, os, tensors\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'audio.so'))"
CALLS_DRAW = 'extern "C" int draw(); extern int widgets; API int run() { return widgets + draw(); }'
ON_THREADS = """
import os, threading, time
for _ in range(2):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.001)
"""


def module(folder, name, source):
    binary = library(folder / "modules", name, source, flags=[*PYTHON_H, "-nostdinc++"])
    return make_wheel(folder, name, {binary.name: binary}, tag=f"{PYTHON}-{PYTHON}-linux_x86_64")


def around(folder, name, source):
    return package(folder, name, "", [library(folder, f"lib{name}", source)])


def linking(folder, name, source, other, bundled=True):
    """A package whose library links `other`."""
    outside = [] if bundled else [f"-Wl,-rpath,{other.parent}"]
    own = library(folder / name, name, source, flags=["-Wl,--no-as-needed", other, *outside])
    return package(folder, name, "", [own, other] if bundled else [own])


def solver(folder, has_versions, functions):
    write_files(folder, {"versions": "".join(f"{name.upper()} {{ {name}; }};" for name in functions)})
    source = "".join(f"API int {name}() {{ return 1; }}" for name in functions)
    flags = [f"-Wl,--version-script={folder / 'versions'}"] if has_versions else []
    return library(folder, "libsolver", source, flags=flags)


def versioned(folder, version_of_draw):
    script = "PUBLIC { widgets; }; PRIVATE { };".replace(f"{version_of_draw} {{", f"{version_of_draw} {{ draw;")
    write_files(folder, {"widgets.map": script})
    source = "int widgets; API int draw() { return 1; }"
    return library(folder, "libwidgets", source, flags=[f"-Wl,--version-script={folder / 'widgets.map'}"])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("experiments")


@pytest.fixture(scope="module")
def python(root):
    store = library(root, "libstore", STORE)
    second_store = root / "libstore2.so"
    second_store.write_bytes(store.read_bytes())
    older_tensors = library(root / "older", "libtensors", "namespace tensors { int make() { return 1; } }")
    tensors = library(root, "libtensors", "namespace tensors { int make(int size) { return size; } }")
    calls_make = "namespace tensors { int make(); } API int run() { return tensors::make(); }"
    audio = library(root / "audio", "audio", calls_make, flags=[older_tensors])
    older_widgets = versioned(root / "older", "PRIVATE")
    screen = library(root / "screen", "screen", CALLS_DRAW, flags=[older_widgets])
    opens_screen = OPENS_AUDIO.replace("tensors", "widgets").replace("audio", "screen")
    wheels = [
        package(root, "widgets", "", [versioned(root, "PUBLIC")]),
        make_wheel(
            root, "screen", {"screen/__init__.py": opens_screen, "screen/screen.so": screen}, requires=["widgets"]
        ),
        around(root, "quitter", "API void stop(int code) { exit(code); }"),
        package(root, "tidy", "import atexit\natexit.register(lib.close_all)", [library(root, "libtidy", TIDY)]),
        package(root, "patcher", PATCHES_QUEUE),
        package(root, "holder", HOLDS_QUEUE),
        scripted_modules(root / "dist", "quiet", {"_core": ""}, "from . import _core"),
        scripted_modules(
            root / "dist",
            "odd",
            {"_core": "import os, sys\nlate = 'quiet' in sys.modules\ndef work(): late and os.abort()"},
        ),
        scripted_modules(
            root / "dist",
            "picky",
            {"_core": "import os\nlate = os.getenv('LATE')\ndef work(): late and os.abort()"},
            "from ._core import work",
        ),
        around(root, "bound", THREAD_BOUND),
        around(root, "pool", POOL),
        around(root, "machine", MACHINE),
        around(root, "reporter", REPORTER),
        around(root, "bigtls", BIG_TLS),
        package(root, "store", "", [store]),
        package(root, "second", "", [second_store]),
        package(root, "tensors", "", [tensors]),
        make_wheel(root, "audio", {"audio/__init__.py": OPENS_AUDIO, "audio/audio.so": audio}, requires=["tensors"]),
        linking(root, "early", "", solver(root / "system", True, ["solve"]), bundled=False),
        linking(root, "speech", READS_LOCALE, library(root / "bundled", "libvoice", RESETS_LOCALE)),
        module(root, "once", ONCE),
        module(root, "shapes", SHAPES),
        module(root, "circles", CIRCLES),
        module(root, "squares", SQUARES),
        module(root, "fragile", FRAGILE),
    ]
    return users_python(root / "env", *wheels)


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
