"""Uses of freed memory at exit that end with exit code 0 when nothing watches them, and their healthy twins."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.attempts import Status
from coimport.model.faults import Access, Misuse
from coimport.model.scenarios import Exercise, Scenario
from coimport.model.targets import Platform, host_target
from coimport.probe.instruments.teardown_guard import INSTRUMENT, Guarded
from coimport.probe.prober import Prober
from coimport.probe.standalone import misuse_after_teardown
from coimport.rules.evidence.frames import destructor_owner
from helpers.native import SUFFIXES, check, files_of, library, package
from helpers.tools import coimport, require_linux

# The row shares a page with `scratch`, which stays alive. That is the hard case: the page cannot simply be closed.
SHARED = """
#include <string.h>
struct Row { char unused[32]; int value; int *pointer; char name[16]; };
"""
PLUGIN = """
static int target;
static char *scratch;
static Row *new_row() {
    for (;;) {
        scratch = (char *)calloc(600, 1);
        Row *row = (Row *)malloc(600);
        if ((char *)row < scratch || (size_t)scratch / 4096 != ((size_t)row + 600) / 4096) continue;
        *row = {"", 1, &target, "a name"};
        return row;
    }
}
static struct Table {
    Row *row = new_row(), *many = (Row *)calloc(1500, sizeof(Row) * 2);
    ~Table() { free(row); free(many); }
} table;
API Row *the_row() { return table.row; }
API Row *one_of_many() { return table.many + 1000; }
API char *live_memory() { return scratch; }
API int version() { return 1; }
"""
USER = """
static Row *row, *one_of_many;
static char *scratch;
static int (*version)();
static void (*at_exit)();
static volatile size_t sink;

static void work(int steps) { while (steps--) ++*(volatile char *)(scratch + 599); }
API void reads() { work(20); sink = row->value; }
API void writes() { work(20); row->value = 2; }
API void reads_a_large_block() { sink = one_of_many->value; }
API void reads_in_the_c_library() { sink = strlen(row->name); }
API void writes_after_much_work() { work(5000); row->value = 2; }
API void follows_a_pointer_after_much_work() { work(5000); sink = *row->pointer; }
API void frees() { free(row); }
API void calls_the_library() { work(20); sink = version() + strlen(scratch); }
API void saves_a_file() {
    FILE *file = fopen(scratch, "wb");
    if (!file || setvbuf(file, scratch + 400, _IOFBF, 100) || fputs("saved", file) < 0 || fclose(file)) abort();
}
API void saves_a_file_and_reads() { saves_a_file(); sink = row->value; }

static struct Handle { ~Handle() { if (at_exit) at_exit(); } } handle;
API void attach(const char *path, void (*action)(), const char *file) {
    auto plugin = OPEN(path);
    row = ((Row *(*)())FIND(plugin, "the_row"))();
    one_of_many = ((Row *(*)())FIND(plugin, "one_of_many"))();
    scratch = ((char *(*)())FIND(plugin, "live_memory"))();
    version = (int (*)())FIND(plugin, "version");
    strcpy(scratch, file);
    at_exit = action;
}
API void detach() { at_exit(); at_exit = nullptr; }
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Compile the user and the plugin, once for each platform."""
    done = {}

    def compile_for(platform):
        if platform not in done:
            folder = tmp_path_factory.mktemp(platform)
            done[platform] = [library(folder, "user", SHARED + USER, platform)]
            done[platform].append(library(folder, "plugin", SHARED + PLUGIN, platform))
        return done[platform]

    return compile_for


def attaching(plugin, action):
    return f"lib.attach(os.fsencode(os.path.join(here, {plugin.name!r})), lib.{action}, b'saved.txt')\n"


def wheel_that(action, libraries, folder, platform="linux"):
    return package(folder, "alpha", attaching(libraries[1], action), libraries, platform)


def source_that(action, libraries):
    user, plugin = libraries
    head = f"import ctypes, os\nhere = os.path.abspath({str(user.parent)!r})\n"
    return head + f"lib = ctypes.CDLL(os.path.join(here, {user.name!r}))\n" + attaching(plugin, action)


def program_that(action, libraries, folder):
    (folder / "app.py").write_text(source_that(action, libraries))
    return folder / "app.py"


@pytest.mark.parametrize("action", ["reads", "writes"])
def test_the_fault_is_silent_when_nothing_watches(compiled, tmp_path, action):
    assert subprocess.run([sys.executable, program_that(action, compiled("linux"), tmp_path)]).returncode == 0


def test_one_default_check_names_both_files(compiled, tmp_path, platform):
    ran = check(wheel_that("reads", compiled(platform), tmp_path, platform), platform=platform)
    user, plugin = f"alpha/user{SUFFIXES[platform]}", f"alpha/plugin{SUFFIXES[platform]}"
    assert ran.code == 1
    assert ran.rules == ["library-torn-down"]
    assert ran.first["phase"] == "unload"
    assert files_of(ran.first) == [user, plugin]
    assert "reads memory" in ran.first["message"]
    assert [moment["library"] for moment in ran.first["timeline"] if moment["library"]] == [plugin, user]
    assert ran.first["timeline"][-1]["died"]


def run_once(source, platform="linux", **options):
    """Run one program under the guard, with no diagnosis."""
    environment = provide_environment(find_interpreter(Platform(platform), host_target().python), [])
    return Prober(environment).run(Scenario((), (Exercise("os", source),), **options))


@pytest.mark.parametrize(
    ("action", "access"),
    [
        ("writes", Access.WRITE),
        ("reads_a_large_block", Access.READ),
        ("reads_in_the_c_library", Access.READ),
        ("saves_a_file_and_reads", Access.READ),
        ("follows_a_pointer_after_much_work", Access.READ),
        ("writes_after_much_work", Access.WRITE),
        ("frees", Access.FREE),
    ],
)
def test_each_kind_of_misuse_is_seen_in_one_run(compiled, platform, action, access):
    user, plugin = compiled(platform)
    attempt = run_once(source_that(action, [user, plugin]), platform)
    assert attempt.how == Misuse(access, plugin.as_posix())
    assert destructor_owner(attempt) == user.as_posix()


@pytest.mark.parametrize("action", ["reads", "writes"])
def test_the_twin_that_releases_in_time_passes(compiled, platform, action):
    attempt = run_once(source_that(action, compiled(platform)) + "import atexit; atexit.register(lib.detach)", platform)
    assert attempt.status is Status.PASS
    assert INSTRUMENT.reading(attempt).sees_reads


@pytest.mark.parametrize("action", ["calls_the_library", "saves_a_file"])
def test_a_destructor_may_use_live_memory_beside_freed_memory(compiled, platform, action):
    attempt = run_once(source_that(action, compiled(platform)), platform)
    assert attempt.status is Status.PASS
    assert INSTRUMENT.reading(attempt).sees_reads  # the first run gave the verdict


@pytest.mark.parametrize(("use", "how"), [("old", Access.READ), ("grown", None)])
def test_a_block_that_realloc_has_moved(tmp_path, use, how):
    require_linux("g++")
    source = f"""
    static volatile int *volatile old, *volatile grown;
    static struct User {{ ~User() {{ if ({use}[8] != 7) abort(); }} }} user;
    static struct Owner {{
        Owner() {{ old = (int *)calloc(16, 4), old[8] = 7; }}
        ~Owner() {{ grown = (int *)realloc((void *)old, 1 << 16); }}
    }} owner;
    """
    table = library(tmp_path, "table", source)
    attempt = run_once(f"import ctypes; ctypes.CDLL({str(table)!r})")
    assert attempt.how == (how and Misuse(how, table.as_posix()))


def test_a_thread_that_cannot_take_a_trap_is_not_blamed_for_it(tmp_path):
    """It blocks every signal, so the kernel ends the process when it touches its own block on a closed page."""
    source = """
#include <signal.h>
static volatile int *counter;
static volatile int stage;
static void *count(void *) {
    sigset_t all; sigfillset(&all); pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (stage = 1; stage != 2;) {}
    ++*counter, stage = 3;
    return nullptr;
}
static struct Pool {
    void *volatile neighbour;
    Pool() {
        do counter = (int *)malloc(600), neighbour = malloc(600);
        while ((size_t)counter / 4096 != (size_t)neighbour / 4096);
    }
    ~Pool() { free(neighbour); for (stage = 2; stage != 3;) {} }
} pool;
API void start() { pthread_t thread; pthread_create(&thread, nullptr, count, nullptr); while (!stage) {} }
"""
    attempt = run_once(f"import ctypes; ctypes.CDLL({str(library(tmp_path, 'pool', source))!r}).start()")
    assert attempt.status is Status.PASS
    assert INSTRUMENT.reading(attempt) == Guarded(has_begun=True, sees_reads=False)


def test_finalizers_are_guarded_too(tmp_path):
    """The loader runs C's destructors after all of C++'s."""
    table = "API int *table() { static int *rows = (int *)calloc(64, 4); return rows; }\n"
    plugin = library(tmp_path, "plugin", table + "__attribute__((destructor)) static void end() { free(table()); }")
    source = "static volatile int *rows; API void keep(int *table) { rows = table; }\n"
    user = library(tmp_path, "user", source + "__attribute__((destructor)) static void end() { rows[20] = 1; }")
    code = "lib.table.restype = ctypes.c_void_p\n"
    code += "ctypes.CDLL(os.path.join(here, 'user.so')).keep(ctypes.c_void_p(lib.table()))"
    ran = check(package(tmp_path, "alpha", code, [plugin, user]))
    assert ran.rules == ["library-torn-down"]
    assert files_of(ran.first) == ["alpha/user.so", "alpha/plugin.so"]


@pytest.mark.parametrize(
    ("last", "rule"), [("sink = table[8]", "library-torn-down"), ("free((void *)table)", "wrong-heap-free")]
)
def test_two_globals_of_one_library_in_the_wrong_order(tmp_path, last, rule):
    source = f"""
static volatile int *volatile table, sink;
static struct User {{ ~User() {{ {last}; }} }} user;
static struct Table {{ Table() {{ table = (int *)calloc(16, 4); }} ~Table() {{ free((void *)table); }} }} owner;
"""
    ran = check(package(tmp_path, "alpha", "", [library(tmp_path, "both", source)]))
    assert ran.rules == [rule]
    assert files_of(ran.first) == ["alpha/both.so"]


@pytest.mark.parametrize("blocks", [0, 150, 6000, 6040])
def test_a_read_is_seen_wherever_the_freed_block_lies(tmp_path, blocks):
    """Once the heap's holes are filled, the block lies beside what was allocated to register its destructor."""
    source = f"""
static volatile int *volatile table, sink;
static struct Filler {{ Filler() {{ for (int n = 0; n < {blocks}; n++) table = (int *)malloc(8 + n % 200); }} }} filler;
static struct User {{ ~User() {{ sink = table[8]; }} }} user;
static struct Table {{ Table() {{ table = (int *)calloc(16, 4); }} ~Table() {{ free((void *)table); }} }} owner;
"""
    both = library(tmp_path, "both", source)
    assert run_once(f"import ctypes; ctypes.CDLL({str(both)!r})").how == Misuse(Access.READ, both.as_posix())


def test_whys_first_run_is_the_users_own(compiled, tmp_path):
    program = program_that("writes", compiled("linux"), tmp_path)
    assert coimport("why", "--", sys.executable, program, with_json=False).code == 0


def test_why_asks_the_guard_about_a_crash_at_exit(compiled, tmp_path):
    """All that the first run shows is a second free."""
    program, result = program_that("frees", compiled("linux"), tmp_path), tmp_path / "result.json"
    coimport("why", "--json", result, "--", sys.executable, program, with_json=False)
    (finding,) = json.loads(result.read_bytes())["findings"]
    assert finding["rule"] == "library-torn-down"
    assert files_of(finding) == [path.as_posix() for path in compiled("linux")]


def test_the_control_that_needs_no_compiler(platform):
    source = Path(misuse_after_teardown.__file__).read_text()
    assert run_once(source, platform).how.access is Access.WRITE


def test_that_control_is_silent_when_nothing_watches():
    assert subprocess.run([sys.executable, misuse_after_teardown.__file__]).returncode == 0


def test_a_spared_librarys_memory_stays_usable(compiled, platform):
    user, plugin = compiled(platform)
    source = source_that("follows_a_pointer_after_much_work", [user, plugin])
    assert run_once(source, platform, spared=frozenset({"other.so", plugin.as_posix()})).status is Status.PASS
