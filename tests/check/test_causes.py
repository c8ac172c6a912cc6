"""A cause is named only when removing it helps. Real processes."""

import pytest

from helpers.native import SO, check, files_of, library, package, solver_user
from helpers.tools import linux_only

RAISES = "if 'alpha' in sys.modules: raise ValueError('not together')"
GLOBAL = "ctypes.CDLL(lib._name, os.RTLD_GLOBAL)"
STREAMS = "#include <sstream>\nAPI int f() { std::ostringstream out; out << 1; return out.str().size(); }"
SHARED = "API int same() { return 1; } API int f() { return same(); }"


def holding(text):
    return f'API const char *text() {{ return "{text}"; }}'


def both(folder, source, code="", flags=()):
    first = package(folder, "alpha", code, [library(folder, "a", source, flags=flags)])
    return first, package(folder, "beta", RAISES, [library(folder, "b", source)])


DECOYS = {
    "shared-internals": lambda folder: both(folder, holding("__pybind11_internals_v5_gcc_libstdcpp_cxxabi1016__")),
    "shared-swig-table": lambda folder: both(folder, holding("swig_runtime_data4.type_pointer_capsule")),
    "symbol-captured": lambda folder: both(folder, SHARED, GLOBAL),
    "leaked-cxx-runtime": lambda folder: both(folder, STREAMS, GLOBAL, ["-static-libstdc++"]),
    "process-state-changed": lambda folder: both(folder, SHARED, "os.environ['DATA_HOME'] = 'x'; os.chdir('/')"),
    "two-openmp-runtimes": lambda folder: (
        package(folder, "alpha", "", [library(folder, "libiomp5", SHARED)]),
        package(folder, "beta", RAISES, [library(folder, "libomp", SHARED)]),
    ),
    "library-name-clash": lambda folder: (
        solver_user(folder, "alpha", ["more", "solve"]),
        solver_user(folder, "beta", ["solve"], code=RAISES),
    ),
}


@linux_only
@pytest.mark.parametrize("rule", DECOYS)
def test_a_hazard_that_is_present_is_not_the_cause(tmp_path, rule):
    ran = check(*DECOYS[rule](tmp_path))
    assert [each["rule"] for each in ran.result["findings"] if each["severity"] == "error"] == ["unexplained-clash"]
    assert ran.first["today"] == "import beta before alpha"


@linux_only
def test_a_heap_overflow_is_no_wrong_free(tmp_path):
    """The blocks must be neighbours, or the damage is found by whichever code allocates next."""
    source = "API void f() { volatile char *p, *q = 0;"
    source += "do p = q, q = (volatile char *) malloc(2000); while ((size_t) q - (size_t) p > 2048);"
    source += "for (int i = 0; i < 2040; i++) p[i] = 65; free((void *) q); free((void *) p); }"
    ran = check(package(tmp_path, "alpha", "lib.f()", [library(tmp_path, "a", source, flags=["-O0"])]))
    assert (ran.rules, files_of(ran.first)[0], "heap was damaged" in ran.first["mechanism"]) == (
        ["fails-alone"],
        f"alpha/a{SO}",
        True,
    )


@linux_only
@pytest.mark.parametrize(
    ("change", "expectation", "words"),
    [
        ('setenv("DATA_HOME", "/x", 1)', "os.system('test -z \"$DATA_HOME\"') == 0", "variable DATA_HOME"),
        ('chdir("/")', "os.getcwd() != '/'", "the working folder"),
        ('setlocale(LC_NUMERIC, "C.UTF-8")', "__import__('locale').setlocale(1) == 'C'", "the locale"),
        ("signal(SIGCHLD, SIG_IGN)", "os.system('exit 3') == 768", "SIGCHLD from the default action to ignored"),
    ],
)
def test_an_import_that_changes_the_process(tmp_path, change, expectation, words):
    source = f"#include <locale.h>\n#include <signal.h>\n__attribute__((constructor)) void start() {{ {change}; }}"
    alpha = package(tmp_path, "alpha", "import math", [library(tmp_path, "a", source, flags=["-w"])])
    ran = check(alpha, package(tmp_path, "beta"), exercises={"beta": f"import os\nassert {expectation}"})
    assert (ran.rules, files_of(ran.first)[0], words in ran.first["message"]) == (
        ["process-state-changed"],
        f"alpha/a{SO}",
        True,
    ), ran.text


@pytest.mark.parametrize(("code", "rules"), [("os.getenv('DATA_HOME')", ["process-state-changed"]), ("", [])])
def test_a_new_variable_is_a_warning_only_if_another_package_reads_it(tmp_path, code, rules):
    ran = check(package(tmp_path, "alpha", "os.environ['DATA_HOME'] = 'x'"), package(tmp_path, "beta", code))
    assert (ran.code, ran.rules) == (0, rules)


@linux_only
def test_a_fork_after_a_thread_pool(tmp_path):
    source = "API void work() {\n#pragma omp parallel num_threads(2)\n{ usleep(1); } }"
    alpha = package(tmp_path, "alpha", "", [library(tmp_path, "a", source, flags=["-fopenmp"])])
    exercise = "import os\nalpha.lib.work()\nif not os.fork():\n    alpha.lib.work()\n    os._exit(0)\nos.wait()"
    ran = check(alpha, exercises={"alpha": exercise})
    assert (ran.rules, "libgomp" in files_of(ran.first)[0], "libgomp" in str(ran.first["stacks"])) == (
        ["fork-after-threads"],
        True,
        True,
    )


def test_equal_libraries_of_two_wheels_are_two_libraries_as_under_pip(tmp_path):
    counter = library(tmp_path, "counter", "API int count() { static int calls; return ++calls; }")
    alpha, beta = (package(tmp_path, name, "assert lib.count() == 1", [counter]) for name in ("alpha", "beta"))
    ran = check(alpha, beta)
    assert ran.code == 0, ran.text
