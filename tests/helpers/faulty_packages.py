"""Packages around libraries that really have the faults which the general experiments of `why` look for."""

import sysconfig

from helpers.native import PYTHON_H, library, package, scripted_modules
from helpers.tools import write_files
from helpers.wheels import make_wheel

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


def faulty_wheels(root):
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
    return [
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
