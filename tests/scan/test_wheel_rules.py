"""What one wheel's bytes prove against its tags, on really compiled binaries."""

import pytest

from coimport.model.binaries import Inventory
from coimport.rules import judge_wheel
from coimport.scan.inventory import read_wheels
from coimport.scan.wheel_file import wheel_files
from helpers.adopters import for_cpu_of
from helpers.wheels import make_wheel
from scan.toolbox import Toolbox

LINUX = "cp311-cp311-manylinux_2_17_x86_64"
CORE = "demo/_core.cpython-311-x86_64-linux-gnu.so"
CALLS_SOLVER = "int solve(void); int run(void) { return solve(); }"
OPTIONAL = "try:\n    from . import _extra\nexcept ImportError:\n    _extra = None\n"


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return Toolbox(tmp_path_factory.mktemp("binaries"))


@pytest.fixture(scope="module")
def solver(tools):
    return tools.library("linux", "libsolver.so.1", "int solve(void) { return 1; }")


@pytest.fixture(scope="module")
def core(tools):
    return tools.module("linux", "_core")


@pytest.fixture(scope="module")
def extra(tools):
    return tools.module("linux", "_extra")


@pytest.fixture
def wheel(tmp_path):
    def make(files, tag=LINUX, name="demo", code="", **options):
        return make_wheel(tmp_path, name, {f"{name}/__init__.py": code, **files}, tag=tag, **options)

    return make


def findings(*wheels):
    files = list(wheel_files({path: read_wheels([path]) for path in wheels}, Inventory()))
    assert len(files) == len(wheels)
    found = []
    for file in files:
        found += judge_wheel(file)
    return found


def verdicts(*wheels):
    return [f"{finding.severity} {finding.rule}" for finding in findings(*wheels)]


def test_a_plain_module_is_healthy(wheel, core):
    assert verdicts(wheel({CORE: core})) == []


def test_a_library_that_is_neither_bundled_nor_allowed(tools, wheel, solver):
    user = tools.module("linux", "_core", CALLS_SOLVER, solver)
    (finding,) = findings(wheel({CORE: user}))
    assert finding.rule == "library-missing"
    assert finding.severity == "error"
    assert "needs libsolver.so.1, which is not bundled" in finding.message
    assert [culprit.file for culprit in finding.culprits] == [CORE]
    assert verdicts(wheel({CORE: user}, "cp311-cp311-linux_x86_64")) == []


def test_a_dependency_may_provide_the_library(tools, wheel, solver):
    user = wheel({CORE: tools.module("linux", "_core", CALLS_SOLVER, solver)}, requires=["libs"])
    assert verdicts(user) == ["warning library-missing"]
    assert verdicts(user, wheel({"libs/libsolver.so.1": solver}, name="libs")) == []
    assert verdicts(user, wheel({}, "py3-none-any", name="libs")) == ["error library-missing"]


@pytest.mark.parametrize(
    ("library", "tag", "expected"),
    [
        ("libz.so.1", LINUX, []),
        ("libcuda.so.1", LINUX, []),
        ("libcudart.so.12", LINUX, ["warning library-missing"]),
        ("libcurl.so.4", LINUX, ["error library-missing"]),
        ("libpython3.11.so.1.0", LINUX, ["error library-missing"]),
        ("libc.musl-x86_64.so.1", "cp311-cp311-musllinux_1_2_x86_64", []),
        ("libc.musl-x86_64.so.1", LINUX, ["error library-missing"]),
        ("libstdc++.so.6", "cp311-cp311-musllinux_1_2_x86_64", ["error library-missing"]),
    ],
)
def test_what_a_tag_allows(tools, wheel, library, tag, expected):
    user = tools.module("linux", "_core", "", tools.library("linux", library, ""))
    assert verdicts(wheel({"demo/_core.so": user}, tag)) == expected


def test_only_a_binary_that_users_depend_on_makes_an_error(tools, wheel, solver, core):
    files = {CORE: core, "demo/_extra.so": tools.module("linux", "_extra", CALLS_SOLVER, solver)}
    assert verdicts(wheel(files)) == ["error library-missing"]
    assert verdicts(wheel(files, code=OPTIONAL)) == ["warning library-missing"]
    assert verdicts(wheel(files, code=OPTIONAL + "    raise\n")) == ["error library-missing"]

    files = {CORE: core, "demo/libplug.so": tools.library("linux", "libplug.so", CALLS_SOLVER, solver)}
    assert verdicts(wheel(files)) == ["warning library-missing"]
    assert verdicts(wheel(files, code="ctypes.CDLL(here / 'libplug.so')")) == ["error library-missing"]


@pytest.mark.parametrize(
    ("search_path", "code", "expected"),
    [
        ("$ORIGIN/../demo.libs", "", []),
        ("/home/ci/build:$ORIGIN/../demo.libs", "", []),
        ("/home/ci/build", "", ["error build-folder-path"]),
        ("/home/ci/build", "ctypes.CDLL(libs / 'libsolver.so.1')", []),
        ("$ORIGIN", "", ["error library-missing"]),
    ],
)
def test_the_loader_must_find_a_bundled_library(tools, wheel, solver, search_path, code, expected):
    user = tools.module("linux", "_core", CALLS_SOLVER, solver, f"-Wl,-rpath,{search_path}")
    assert verdicts(wheel({CORE: user, "demo.libs/libsolver.so.1": solver}, code=code)) == expected


def test_a_plain_linux_wheel_may_not_count_on_the_build_folder(tools, wheel, solver):
    user = tools.module("linux", "_core", CALLS_SOLVER, solver, f"-Wl,-rpath,{solver.parent}")
    assert verdicts(wheel({CORE: user}, "cp311-cp311-linux_x86_64")) == ["error build-folder-path"]


def test_macos_libraries(tools, wheel):
    tag = "cp311-cp311-macosx_11_0_arm64"
    solver = tools.library("macos", "libsolver.dylib", "int solve(void) { return 1; }")
    near = tools.module("macos", "_core", CALLS_SOLVER, solver, "-Wl,-rpath,@loader_path")
    far = tools.module("macos", "_core", CALLS_SOLVER, solver, "-Wl,-rpath,/Users/ci/build")
    assert verdicts(wheel({"demo/_core.so": near, "demo/libsolver.dylib": solver}, tag)) == []
    assert verdicts(wheel({"demo/_core.so": near}, tag)) == ["error library-missing"]
    assert verdicts(wheel({"demo/_core.so": far, "demo/libsolver.dylib": solver}, tag)) == ["error build-folder-path"]
    both_halves = "cp311-cp311-macosx_11_0_universal2"
    assert verdicts(wheel({"demo/_core.so": near, "demo/libsolver.dylib": solver}, both_halves)) == ["error wrong-cpu"]


@pytest.mark.parametrize(
    ("library", "tag", "expected"),
    [
        ("python311.dll", "cp311-cp311-win_amd64", []),
        ("python3.dll", "cp311-abi3-win_amd64", []),
        ("python311.dll", "cp311-abi3-win_amd64", ["error wrong-python"]),
        ("python311.dll", "cp311-cp311-win32", ["error wrong-cpu"]),
        ("libstdc++-6.dll", "cp311-cp311-win_amd64", ["error library-missing"]),
    ],
)
def test_windows_modules(tools, wheel, library, tag, expected):
    needed = tools.library("windows", library, "int solve(void) { return 1; }")
    assert verdicts(wheel({"demo/_core.pyd": tools.module("windows", "_core", CALLS_SOLVER, needed)}, tag)) == expected


def test_a_module_needs_its_entry_point(tools, wheel, extra):
    assert verdicts(wheel({CORE: extra})) == ["error entry-point-missing"]
    plain = tools.library("linux", "_core.so", "int solve(void) { return 1; }")
    assert verdicts(wheel({CORE: plain})) == []
    assert verdicts(wheel({CORE: plain}, code="from ._core import solve")) == ["error entry-point-missing"]


def test_a_binary_for_another_cpu_or_system(tools, wheel, core, solver):
    assert verdicts(wheel({"demo/_core.so": core}, "cp311-cp311-manylinux2014_s390x")) == ["error wrong-cpu"]
    assert verdicts(wheel({"demo/_core.so": core}, "cp311-cp311-macosx_11_0_x86_64")) == ["error wrong-cpu"]
    files = {CORE: core, "demo/_extra.abi3.so": tools.module("macos", "_extra")}
    assert verdicts(wheel(files)) == ["error wrong-cpu"]
    foreign = for_cpu_of("s390x", solver.read_bytes())
    assert verdicts(wheel({CORE: core, "demo/libsolver.so.1": foreign})) == []
    user = tools.module("linux", "_core", CALLS_SOLVER, solver, "-Wl,-rpath,$ORIGIN")
    assert verdicts(wheel({CORE: user, "demo/libsolver.so.1": foreign})) == ["error wrong-cpu"]


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("manylinux_2_28_x86_64", []),
        ("manylinux_2_25_x86_64", []),
        ("manylinux_2_99_x86_64", []),
        ("manylinux_2_24_x86_64", ["error manylinux-tag-too-old"]),
        ("manylinux_2_28_x86_64.manylinux2014_x86_64", ["error manylinux-tag-too-old"]),
    ],
)
def test_a_manylinux_tag_must_cover_the_symbol_versions(tools, wheel, platform, expected):
    since_2_25 = "long getrandom(void *, long, int); long run(void *to) { return getrandom(to, 1, 0); }"
    user = tools.module("linux", "_core", since_2_25, "-lc")
    assert verdicts(wheel({CORE: user}, f"cp311-cp311-{platform}")) == expected


def test_an_abi3_wheel_may_call_only_what_its_oldest_python_has(tools, wheel):
    since_3_11 = "void *PyType_GetName(void *); void *run(void *type) { return PyType_GetName(type); }"
    files = {"demo/_core.abi3.so": tools.module("linux", "_core", since_3_11)}
    too_old = wheel(files, "cp38-abi3-manylinux_2_17_x86_64")
    (finding,) = findings(too_old)
    assert finding.rule == "abi3-tag-too-old"
    assert "PyType_GetName, and so needs the stable ABI of Python 3.11" in finding.message
    assert verdicts(wheel(files, "cp311-abi3-manylinux_2_17_x86_64")) == []
    assert verdicts(wheel(files, "cp38-abi3-manylinux_2_17_x86_64", requires_python=">=3.11")) == []


@pytest.mark.parametrize(
    ("pythons", "suffixes", "expected"),
    [
        ("cp311.cp312-cp311.cp312", ["311-x86_64", "312-x86_64"], []),
        ("cp311.cp312-cp311.cp312", ["311-x86_64"], ["error wrong-python"]),
        ("cp311-abi3", ["311-x86_64"], ["error wrong-python"]),
        ("py3-none", ["311-x86_64"], ["error wrong-python"]),
        ("cp313-cp313t", ["313-x86_64"], ["error wrong-python"]),
        ("cp313-cp313t", ["313t-x86_64"], []),
        ("pp311-pypy311_pp73", ["311-x86_64"], ["error wrong-python"]),
        ("cp311-cp311", ["311-aarch64"], ["error wrong-python"]),
    ],
)
def test_every_python_of_the_tag_needs_a_build_of_each_module(wheel, core, pythons, suffixes, expected):
    files = {f"demo/_core.cpython-{suffix}-linux-gnu.so": core for suffix in suffixes}
    assert verdicts(wheel(files, f"{pythons}-manylinux_2_17_x86_64")) == expected


def test_native_code_in_a_wheel_for_any_platform(tools, wheel, solver):
    assert verdicts(wheel({"demo/libsolver.so.1": solver}, "py3-none-any")) == ["error native-code-in-pure-wheel"]
    assert verdicts(wheel({"demo/tests/libsolver.so.1": solver}, "py3-none-any")) == []
    files = {"demo/libsolver.so.1": solver, "demo/solver.dll": tools.library("windows", "solver.dll", "int solve;")}
    assert verdicts(wheel(files, "py3-none-any")) == ["warning native-code-in-pure-wheel"]


@pytest.mark.parametrize(
    ("tag", "code", "expected"),
    [
        ("cp312-cp312-manylinux_2_17_x86_64", OPTIONAL, ["error module-missing"]),
        ("cp311-cp311-musllinux_1_2_x86_64", "", ["error module-missing"]),
        ("cp311-cp311-musllinux_1_2_x86_64", OPTIONAL, ["warning module-missing"]),
        ("pp311-pypy311_pp73-manylinux_2_17_x86_64", OPTIONAL, []),
        ("pp311-pypy311_pp73-manylinux_2_17_x86_64", "from . import _extra", ["error module-missing"]),
    ],
)
def test_a_wheel_that_lacks_its_siblings_module(wheel, core, extra, tag, code, expected):
    whole = wheel({"demo/_core.abi3.so": core, "demo/_extra.abi3.so": extra}, code=code)
    assert verdicts(whole, wheel({"demo/_core.abi3.so": core}, tag, code=code)) == expected


def test_a_module_for_one_cpu_and_a_pure_fallback_wheel_are_no_fault(tools, wheel, core):
    whole = wheel({"demo/_core.abi3.so": core, "demo/_avx2.abi3.so": tools.module("linux", "_avx2")})
    other = wheel({"demo/_core.abi3.so": for_cpu_of("s390x", core.read_bytes())}, "cp311-cp311-manylinux2014_s390x")
    assert verdicts(whole, other, wheel({}, "py3-none-any")) == []


def test_another_cpus_module_is_a_fault_unless_the_code_chooses_it(wheel, core, extra):
    files = {"demo/_core.abi3.so": for_cpu_of("s390x", core.read_bytes())}
    whole = wheel({"demo/_core.abi3.so": core, "demo/_extra.abi3.so": extra})
    assert verdicts(whole, wheel(files, "cp311-cp311-manylinux2014_s390x")) == ["error module-missing"]
    choosing = wheel(files, "cp311-cp311-manylinux2014_s390x", code="if has_clmul(): load('_extra')")
    assert verdicts(whole, choosing) == ["warning module-missing"]


def test_a_compiled_wheel_with_only_the_fallback(wheel):
    assert verdicts(wheel({}, code=OPTIONAL)) == ["error module-missing"]
    assert verdicts(wheel({"demo/_extra.py": ""}, code=OPTIONAL)) == []
    assert verdicts(wheel({}, "py3-none-any", code=OPTIONAL)) == []
