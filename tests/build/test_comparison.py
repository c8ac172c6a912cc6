"""Isolation changes nothing that a wheel's users can see, or else it is refused with the cure."""

import subprocess
import sys
import zipfile

import pytest

from helpers.native import library
from helpers.projects import cmake_project, ids_of, real_module
from helpers.tools import coimport, require, write_files
from helpers.wheels import make_wheel

pytestmark = pytest.mark.xdist_group("comparison")

FAILURE = """
namespace geo {
struct __attribute__((visibility("default"))) Failure : std::runtime_error { using runtime_error::runtime_error; };
}
"""
HEAD = """
#include <pybind11/native_enum.h>
#include <system_error>
struct Box { int sides = 4; };
enum class Colour { red };
"""
HEAD += FAILURE
TRANSLATES = """
py::register_exception_translator([](std::exception_ptr thrown) {
    try { std::rethrow_exception(thrown); }
    catch (const std::system_error &error) { PyErr_SetString(PyExc_OSError, error.what()); }
});
"""
THROWS = 'm.def("fail", [] { throw std::system_error(2, std::generic_category()); });'
SETS = 'm.def("set", [] { py::set_shared_data("token", &py::detail::get_internals()); });'
GETS = 'm.def("get", [] { if (!py::get_shared_data("token")) throw py::key_error(); });'
OWNS = """
py::class_<Box>(m, "Box").def(py::init<>());
py::native_enum<Colour>(m, "Colour", "enum.Enum").value("red", Colour::red).finalize();
py::register_exception<geo::Failure>(m, "Failure");
"""
CASTS = """
m.def("sides", [](py::object box) { return box.cast<Box &>().sides; });
m.def("is_red", [](py::object colour) { return colour.cast<Colour>() == Colour::red; });
"""
# The exception comes out of a library with no bindings, so the module itself never mentions its type.
CALLS = """
m.def("call", [](std::string path) { ((void (*)())dlsym(dlopen(path.c_str(), RTLD_NOW), "fail"))(); });
"""
# These have no type of their own, so one binary can stand for each of them, which saves compiling it again.
TYPELESS = {
    "_translates": TRANSLATES,
    "_throws": THROWS,
    "_sets": SETS,
    "_gets": GETS,
    "_sets_early": 'py::set_shared_data("token", &py::detail::get_internals());',
    "_calls": CALLS,
}
RAISES_OSERROR = """
from pkg import _throws, _translates
try:
    _throws.fail()
except OSError:
    pass
"""
PASSES_THE_TOKEN = "from pkg import _gets, _sets\n_sets.set()\n_gets.get()\n"


@pytest.fixture(scope="module")
def binaries(tmp_path_factory, build):
    """Real pybind11 modules with the default id, by name."""
    folder = tmp_path_factory.mktemp("binaries")
    typeless = "".join(real_module(name, body) for name, body in TYPELESS.items())
    sources = {
        "_typeless": "#include <dlfcn.h>\n#include <system_error>\n" + typeless,
        "_owns": real_module("_owns", OWNS, HEAD),
        "_casts": real_module("_casts", CASTS, HEAD),
    }
    (wheel,) = build(cmake_project(folder, sources), "--no-isolate").out.iterdir()
    zipfile.ZipFile(wheel).extractall(folder / "built")
    built = {path.name.partition(".")[0]: path for path in folder.glob("built/pkg/*.so")}
    return built | dict.fromkeys(TYPELESS, built["_typeless"])


@pytest.fixture
def wheel_of(tmp_path, binaries):
    def make(*modules, name="pkg", tag="py3-none-linux_x86_64", files=(), **options):
        members = {f"{name}/{module}.so": binaries[module] for module in modules}
        members |= {f"{name}/__init__.py": "", **dict(files)}
        return make_wheel(tmp_path / name, name, members, tag=tag, **options)

    return make


@pytest.fixture
def isolate(tmp_path):
    def run(wheel, config=None, files=()):
        write_files(tmp_path, {"coimport.toml": config, **dict(files)} if config else {})
        found = {"UV_FIND_LINKS": str(tmp_path / "provider")} if (tmp_path / "provider").exists() else {}
        ran = coimport("isolate", wheel, "--out", tmp_path / "out", cwd=tmp_path, env=found)
        ran.wheel = tmp_path / "out" / wheel.name
        return ran

    return run


def run_script(script, *wheels, folder):
    for wheel in wheels:
        zipfile.ZipFile(wheel).extractall(folder / "site")
    subprocess.run([sys.executable, "-c", script], cwd=folder / "site", check=True)


def groups_of(ran):
    groups = {}
    for module, pybind11_id in sorted(ids_of(ran).items()):
        groups.setdefault(pybind11_id, []).append(module.removeprefix("pkg."))
    return list(groups.values())


def assert_refused(ran, rule, cure):
    assert ran.code == 1, ran.text
    assert ran.rules == [rule]
    assert cure in ran.first["fix"]
    assert not ran.wheel.exists()


def test_a_hand_written_translator_still_serves_the_other_module(tmp_path, wheel_of, isolate):
    ran = isolate(wheel_of("_translates", "_throws"))
    assert ran.rules == ["split-type"], ran.text
    assert "pkg._throws can throw std::system_error, which pkg._translates turns into" in ran.first["message"]
    run_script(RAISES_OSERROR, ran.wheel, folder=tmp_path)


def test_a_translator_for_a_type_of_its_own_binds_only_those_that_can_throw_it(tmp_path, wheel_of, isolate):
    assert groups_of(isolate(wheel_of("_owns", "_calls"))) == [["_calls"], ["_owns"]]

    source = f'#include <stdexcept>\n{FAILURE} API void fail() {{ throw geo::Failure("no"); }}'
    ran = isolate(wheel_of("_owns", "_calls", files={"pkg/libgeo.so": library(tmp_path, "libgeo", source)}))
    assert groups_of(ran) == [["_calls", "_owns"]]
    script = "from pkg import _calls, _owns\ntry: _calls.call('pkg/libgeo.so')\nexcept _owns.Failure: pass"
    run_script(script, ran.wheel, folder=tmp_path)


def test_data_that_a_module_shares_on_import_groups_it(wheel_of, isolate):
    assert groups_of(isolate(wheel_of("_sets_early", "_gets"))) == [["_gets", "_sets_early"]]


@pytest.mark.parametrize("way", ["peer", "extra"])
def test_a_cast_to_a_class_of_a_peer_or_an_extra_is_refused_with_the_cure(tmp_path, wheel_of, isolate, way):
    provider = wheel_of("_owns", name="provider")
    extras = ['provider; extra == "geo"', f'nothing @ {tmp_path.as_uri()}/nothing-1-py3-none-any.whl ; extra == "all"']
    wheel = wheel_of("_casts", requires=extras if way == "extra" else [])
    config = 'peers = ["provider"]\n' if way == "peer" else ""
    ran = isolate(wheel, config)
    assert_refused(ran, "foreign-type", 'keep = ["pkg._casts"]')
    assert ran.first["message"].endswith("the C++ type Box, which only provider binds. The same goes for Colour.")

    ran = isolate(wheel, config + 'isolation.keep = ["pkg._casts"]')
    script = "from pkg import _casts; from provider import _owns; assert _casts.sides(_owns.Box()) == 4"
    run_script(script, ran.wheel, provider, folder=tmp_path)


@pytest.mark.parametrize(("own", "theirs"), [("_owns", "_casts"), ("_owns", "_owns")])
def test_a_name_in_common_with_a_peer_is_no_reason_to_refuse(wheel_of, isolate, own, theirs):
    wheel_of(theirs, name="provider")
    ran = isolate(wheel_of(own), 'peers = ["provider"]')
    assert ran.code == 0, ran.text
    assert ran.rules == []


@pytest.mark.parametrize(
    ("config", "script"),
    [
        ('exercises."pkg._gets" = "use.py"', PASSES_THE_TOKEN),
        ('exercises."pkg._gets" = "use.py"', PASSES_THE_TOKEN.replace("_gets.get()", "try: _gets.get()\nexcept: pass")),
        ('test-command = "python {project}/use.py"', PASSES_THE_TOKEN),
    ],
    ids=["exercise", "caught", "tests"],
)
def test_a_result_that_differs_groups_the_modules(tmp_path, wheel_of, isolate, config, script):
    plain = make_wheel(tmp_path, "plain", {"plain.py": ""})
    ran = isolate(wheel_of("_sets", "_gets"), f'peers = ["{plain.name}"]\n{config}', {"use.py": script})
    assert groups_of(ran) == [["_gets", "_sets"]]
    assert "KeyError" in ran.first["message"]
    run_script(PASSES_THE_TOKEN, ran.wheel, folder=tmp_path)


def test_a_result_that_no_group_restores_is_refused_with_the_cure(wheel_of, isolate):
    wheel_of("_translates", name="provider")
    script = RAISES_OSERROR.replace(", _translates", "\nfrom provider import _translates")
    ran = isolate(wheel_of("_throws"), 'peers = ["provider"]\nexercises."pkg._throws" = "use.py"', {"use.py": script})
    assert_refused(ran, "not-isolated", 'keep = ["pkg._throws"]')


def test_an_exercise_that_fails_either_way_changes_nothing(wheel_of, isolate):
    wheel_of(name="provider")
    ran = isolate(wheel_of("_sets", "_gets"), 'peers = ["provider"]\nexercises.pkg = "use.py"', {"use.py": "1 / 0"})
    assert groups_of(ran) == [["_gets"], ["_sets"]]
    assert "ZeroDivisionError" in ran.text


def test_where_the_wheel_cannot_run_its_modules_share_one_private_id(tmp_path, wheel_of, isolate):
    ran = isolate(wheel_of("_translates", "_throws", tag="pp311-pypy311_pp73-linux_x86_64"))
    assert ran.result["depth"] == "scanned"
    assert groups_of(ran) == [["_throws", "_translates"]]
    assert "_system_" not in ids_of(ran)["pkg._throws"]
    run_script(RAISES_OSERROR, ran.wheel, folder=tmp_path)


def project_of(folder, bodies, **options):
    return cmake_project(folder, {name: real_module(name, body, HEAD) for name, body in bodies.items()}, **options)


def test_the_build_of_a_run_keeps_a_hand_written_translator(tmp_path):
    project = project_of(tmp_path / "project", {"_translates": TRANSLATES, "_throws": THROWS})
    plain = make_wheel(project, "plain", {"plain.py": ""})
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    write_files(project, {"coimport.toml": f'pythons = ["{python}"]\nplatforms = ["linux"]\npeers = ["{plain.name}"]'})
    ran = coimport("run", "--out", tmp_path / "out", cwd=project)
    assert ran.code == 0, ran.text
    assert "split-type" in ran.rules
    (wheel,) = (tmp_path / "out").glob("wheels/*.whl")
    run_script(RAISES_OSERROR, wheel, folder=tmp_path)


@pytest.mark.slow
def test_a_build_compares_the_results_of_an_exercise(tmp_path, build):
    project = project_of(tmp_path / "project", {"_sets": SETS, "_gets": GETS})
    write_files(project, {"coimport.toml": 'exercises."pkg._gets" = "use.py"', "use.py": PASSES_THE_TOKEN})
    ran = build(project)
    assert groups_of(ran) == [["_gets", "_sets"]]
    assert "the exercise of pkg._gets fails: KeyError" in ran.first["message"]


@pytest.mark.slow
def test_a_build_refuses_a_cast_to_a_class_of_an_extra(tmp_path, wheel_of, build):
    provider = wheel_of("_owns", name="provider")
    project = project_of(tmp_path / "project", {"_casts": CASTS}, more='optional-dependencies.geo = ["provider"]')
    ran = build(project, env={"UV_FIND_LINKS": str(provider.parent)})
    assert ran.code == 1, ran.text
    assert "Box, which only provider binds" in ran.first["message"]
    assert 'keep = ["pkg._casts"]' in ran.first["fix"]


@pytest.mark.slow
@pytest.mark.parametrize(("toolchain", "program"), [("mingw", "x86_64-w64-mingw32-g++-posix"), ("zig", "cmake")])
def test_a_translator_that_cannot_be_asked_groups_a_cross_build(tmp_path, build, toolchain, program):
    require(program)
    ran = build(project_of(tmp_path, {"_translates": TRANSLATES, "_throws": THROWS}), "--toolchain", toolchain)
    assert groups_of(ran) == [["_throws", "_translates"]]
