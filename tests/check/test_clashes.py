"""Packages that pass alone and fail together. The pybind11 kinds are the controls of `nox -s matrix`."""

import shlex
import subprocess

from helpers.native import HERE, MODULE, PYTHON_H, SO, TAGS, check, files_of, library, package, solver_user
from helpers.tools import coimport, linux_only, python_in, users_python
from helpers.wheels import make_wheel


@linux_only
def test_one_name_for_two_libraries(tmp_path, platform):
    """Wine would stub the missing export and exit 0."""
    old = solver_user(tmp_path, "alpha", ["solve"], platform)
    new = solver_user(tmp_path, "beta", ["solve", "solver_open"], platform)
    ran = check(old, new, platform=platform)
    assert (ran.code, ran.rules, ran.first["phase"]) == (1, ["library-name-clash"], "import")
    assert ran.first["order"] == ["alpha", "beta"]
    assert [file.partition(".")[0] for file in files_of(ran.first)] == ["alpha/libsolver", "beta/libsolver"]
    assert "import beta before alpha" in ran.first["fix"]
    assert "solver_open" in ran.first["mechanism"]
    again = coimport(*shlex.split(ran.first["reproduce"])[1:])
    assert (again.code, again.first["culprits"]) == (1, ran.first["culprits"])


@linux_only
def test_a_preloaded_library_is_named(tmp_path):
    stale = library(tmp_path / "host", "libsolver", "API int solve() { return 1; }")
    wheel = solver_user(tmp_path, "beta", ["solve", "solver_open"])
    ran = check(wheel, f"--preload={stale}")
    assert (ran.code, ran.first["rule"], files_of(ran.first)[0]) == (1, "library-name-clash", str(stale))


@linux_only
def test_a_global_library_captures_another_ones_calls(tmp_path):
    thief = library(tmp_path, "thief", "API int answer() { return 1; }")
    victim = library(
        tmp_path, "victim", "API int answer() { return 42; } API void run() { if (answer() != 42) abort(); }"
    )
    alpha = package(tmp_path, "alpha", "ctypes.CDLL(os.path.join(here, 'thief.so'), os.RTLD_GLOBAL)", [thief])
    ran = check(alpha, package(tmp_path, "beta", "", [victim]), exercises={"beta": "beta.lib.run()"})
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "symbol-captured", "exercise")
    assert files_of(ran.first) == ["alpha/thief.so", "beta/victim.so"]


@linux_only
def test_flush_to_zero_is_traced_to_the_dependency_that_set_it(tmp_path):
    fast = library(tmp_path, "libfast", "API int fast() { return 1; }", flags=[compiler_file("crtfastmath.o")])
    plain = library(tmp_path, "plain", 'extern "C" int fast(); API int run() { return fast(); }', flags=[fast])
    ran = check(package(tmp_path, "alpha", "", [plain, fast]), package(tmp_path, "beta"))
    assert (ran.code, ran.rules, files_of(ran.first)) == (1, ["float-mode-changed"], ["alpha/libfast.so"])


def compiler_file(name):
    return subprocess.run(["g++", f"-print-file-name={name}"], capture_output=True, text=True).stdout.strip()


def test_two_distributions_at_one_path(tmp_path):
    wheels = [
        make_wheel(
            tmp_path,
            name,
            {"alpha/__init__.py": "", f"alpha/core{SO}": library(tmp_path / name, "core", source)},
            tag=TAGS[HERE],
        )
        for name, source in (("alpha", ""), ("alpha-gpu", "API void gpu() {}"))
    ]
    ran = check(*wheels)
    assert (ran.code, ran.rules, files_of(ran.first)[0]) == (1, ["file-collision"], f"alpha/core{SO}")


def test_an_exception_of_another_type_fails_even_if_it_is_caught(tmp_path):
    alpha = package(tmp_path, "alpha", "def fail(): raise (RuntimeError if 'beta' in sys.modules else IndexError)")
    ran = check(alpha, package(tmp_path, "beta"), exercises={"alpha": "try: alpha.fail()\nexcept Exception: pass"})
    assert (ran.code, ran.rules, ran.first["phase"]) == (1, ["unexplained-clash"], "exercise")
    assert "RuntimeError, but alone it is IndexError" in ran.text


def test_what_fails_alone_is_never_a_clash(tmp_path):
    ran = check(package(tmp_path, "alpha"), package(tmp_path, "beta"), exercises={"beta": "import os; os.abort()"})
    assert (ran.code, ran.rules, ran.first["order"]) == (1, ["fails-alone"], ["beta"])


def test_a_third_import_does_not_hide_a_crash(tmp_path):
    beta = package(tmp_path, "beta", "if 'alpha' in sys.modules and 'gamma' not in sys.modules: os.abort()")
    ran = check(package(tmp_path, "gamma"), package(tmp_path, "alpha"), beta)
    assert (ran.code, ran.rules, ran.first["order"]) == (1, ["unexplained-clash"], ["alpha", "beta"])


def many(folder, count, faults=None):
    return [package(folder, f"p{n:02}", (faults or {}).get(n, "")) for n in range(count)]


def test_each_failure_among_many_is_shrunk_to_its_own_pair(tmp_path):
    faults = {
        7: "if 'p02' in sys.modules: os.abort()",
        9: "assert 'p04' not in sys.modules",
        1: "assert 'p08' not in sys.modules",
    }
    ran = check(*many(tmp_path, 10, faults))
    assert sorted(finding["order"] for finding in ran.result["findings"]) == [
        ["p02", "p07"],
        ["p04", "p09"],
        ["p08", "p01"],
    ]


def test_processes_grow_linearly(tmp_path):
    ran = check(*many(tmp_path, 12))
    assert ran.code == 0
    assert sum(record["runs"] for record in ran.result["scenarios"]) == 12 + 2 + 2  # alone, both ways, two endings
    assert any("132 ordered pairs" in line for line in ran.result["not_tried"])


def test_a_native_module_that_its_package_does_not_import_is_tried(tmp_path):
    core = library(tmp_path, "_core", "API void *PyInit__core() { abort(); return 0; }")
    ran = check(make_wheel(tmp_path, "alpha", {"alpha/__init__.py": "", f"alpha/_core{MODULE}": core}, tag=TAGS[HERE]))
    assert (ran.code, ran.first["order"], files_of(ran.first)[0]) == (1, ["alpha._core"], f"alpha/_core{MODULE}")


@linux_only
def test_an_existing_environment_is_checked_and_left_unchanged(tmp_path):
    env = tmp_path / "mon environnement é"
    wheels = [
        solver_user(tmp_path, "alpha", ["solve"]),
        solver_user(tmp_path, "beta", ["solve", "more"]),
    ]
    users_python(env, *wheels)

    def snapshot():
        return {path: path.lstat().st_mtime_ns for path in env.rglob("*")}

    before = snapshot()
    ran = coimport("check", "--env", python_in(env))
    assert (ran.code, ran.rules) == (1, ["library-name-clash"])
    assert snapshot() == before


def test_a_large_packages_unusable_modules_are_passed_over_with_a_warning(tmp_path):
    works = 'static PyModuleDef it = {PyModuleDef_HEAD_INIT, "it"}; return PyModule_Create(&it);'
    bodies = {
        "_a": works,
        "_b": 'return PyErr_Format(PyExc_OSError, "no card");',
        "_c": 'return PyErr_Format(PyExc_ImportError, "no driver");',
        "_d": works,
    }
    source = "".join(f"PyMODINIT_FUNC PyInit_{name}() {{ {body} }}" for name, body in bodies.items())
    binary = library(tmp_path, "all", source, flags=PYTHON_H)
    files = {"alpha/__init__.py": "", **{f"alpha/{name}{MODULE}": binary for name in bodies}}
    ran = check(make_wheel(tmp_path, "alpha", files, tag=TAGS[HERE]))
    assert (ran.code, ran.rules, files_of(ran.first)) == (
        0,
        ["module-passed-over"],
        [f"alpha/_b{MODULE}", f"alpha/_c{MODULE}"],
    )
    assert ["alpha._d", "alpha._a"] in [record["order"] for record in ran.result["scenarios"]]


@linux_only
def test_two_libraries_that_use_up_the_static_tls_are_both_named(tmp_path):
    source = 'static __thread char room[1200] __attribute__((tls_model("initial-exec"))); API char *f() {return room;}'
    wheels = []
    for name in ("alpha", "beta"):
        libraries = [library(tmp_path, f"{name}_plain", ""), library(tmp_path, f"{name}_tls", source)]
        wheels.append(package(tmp_path, name, f"ctypes.CDLL(here + '/{name}_tls.so')", libraries))
    ran = check(*wheels)
    assert ran.rules == ["static-tls-exhausted"], ran.text
    assert sorted(files_of(ran.first)) == ["alpha/alpha_tls.so", "beta/beta_tls.so"]
