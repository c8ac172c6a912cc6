"""Real pybind11 modules that hand C++ objects to each other."""

import subprocess
import sys
import zipfile

import pytest

from coimport_buildcfg.survey import read_facts
from helpers.projects import cmake_project, ids_of, real_module, write_files
from helpers.tools import require

TYPES = """
#include <stdexcept>
struct Widget { virtual ~Widget() = default; int size = 7; };
namespace geo {
struct Shape { int sides = 4; };
struct Square : Shape {};
struct Failure : std::runtime_error { using runtime_error::runtime_error; };
enum class Colour { red };
}
"""
QUIET = "py::options options; options.disable_function_signatures();"
BIND_WIDGET = 'py::class_<Widget>(m, "Widget").def(py::init<>());'
BIND_SHAPE = 'py::class_<geo::Shape>(m, "Shape").def(py::init<>()).def_readonly("sides", &geo::Shape::sides);'
IMPORT_OWNER = 'py::module_ owner = py::module_::import("pkg._owner");'


def project_of(folder, bodies, **options):
    return cmake_project(folder, {name: real_module(name, body, TYPES) for name, body in bodies.items()}, **options)


def run_with(ran, folder, script):
    zipfile.ZipFile(next(ran.out.iterdir())).extractall(folder)
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)


@pytest.mark.slow
def test_a_cast_in_a_body_is_grouped_and_a_module_that_only_builds_the_type_is_not(tmp_path, build):
    bodies = {
        "_owner": QUIET + BIND_WIDGET,
        "_user": QUIET + 'm.def("size", [](py::object widget) { return widget.cast<Widget &>().size; });',
        "_bystander": 'm.attr("size") = std::make_shared<Widget>()->size;',
    }
    project = project_of(tmp_path / "project", bodies)
    ran = build(project)
    ids = ids_of(ran)
    assert ids["pkg._owner"] == ids["pkg._user"] != ids["pkg._bystander"]
    assert (ran.rules, ran.first["severity"]) == (["split-type"], "warning")
    run_with(ran, tmp_path, "from pkg import _owner, _user; assert _user.size(_owner.Widget()) == 7")


@pytest.mark.slow
def test_without_auto_group_each_way_of_sharing_is_named_in_the_fix(tmp_path, build):
    owner = 'py::enum_<geo::Colour>(m, "Colour"); py::register_exception<geo::Failure>(m, "Failure");'
    bodies = {
        "_owner": BIND_SHAPE + owner,
        "_returns": 'm.def("make", [] { return geo::Shape(); });',
        "_derives": IMPORT_OWNER + 'py::class_<geo::Square, geo::Shape>(m, "Square");',
        "_enum": 'm.def("paint", [](geo::Colour) {});',
        "_throws": 'm.def("fail", [] { throw geo::Failure("no"); });',
        "_binds_too": BIND_SHAPE + 'm.def("take", [](geo::Shape) {});',
    }
    bodies["_binds_too"] = bodies["_binds_too"].replace("geo::Shape", "Widget").replace("::sides", "::size")
    bodies["_owner"] += BIND_WIDGET
    ran = build(project_of(tmp_path, bodies, more="[tool.coimport.isolation]\nauto-group = false"))
    assert (ran.code, ran.rules, list(ran.out.iterdir())) == (1, ["split-type"], []), ran.text
    assert 'groups = [["pkg._derives", "pkg._enum", "pkg._owner", "pkg._returns", "pkg._throws"]]' in ran.first["fix"]


@pytest.mark.slow
def test_modules_that_each_bind_a_type_locally_still_accept_each_others_objects(tmp_path, build):
    body = BIND_SHAPE.replace('"Shape"', '"Shape", py::module_local()')
    body += 'm.def("sides", [](const geo::Shape &shape) { return shape.sides; });'
    ran = build(project_of(tmp_path / "project", {"_a": body, "_b": body}))
    assert ran.rules == ["local-type"]
    run_with(ran, tmp_path, "from pkg import _a, _b; assert _b.sides(_a.Shape()) == 4")


@pytest.mark.slow
def test_a_base_class_given_as_a_python_object(tmp_path, build):
    derive = 'struct Own { int sides = 3; }; py::class_<Own>(m, "Own", owner.attr("Shape")).def(py::init<>());'
    ran = build(project_of(tmp_path / "project", {"_owner": BIND_SHAPE, "_user": IMPORT_OWNER + derive}))
    assert len(set(ids_of(ran).values())) == 1
    run_with(ran, tmp_path, "from pkg import _owner, _user; assert isinstance(_user.Own(), _owner.Shape)")


@pytest.mark.slow
def test_a_cross_build_finds_the_split_without_running(tmp_path, build):
    require("x86_64-w64-mingw32-g++-posix")
    bodies = {"_owner": BIND_SHAPE, "_user": 'm.def("take", [](const geo::Shape &) {});'}
    project = project_of(tmp_path, bodies, more="[tool.coimport.isolation]\nauto-group = false")
    ran = build(project, "--toolchain", "mingw")
    assert (ran.code, ran.rules) == (1, ["split-type"]), ran.text


@pytest.mark.slow
def test_a_type_that_only_a_dependency_binds_points_to_keep(tmp_path, build):
    provider = build(project_of(tmp_path / "provider", {"_owner": BIND_SHAPE}, name="provider"), "--no-isolate")
    bodies = {"_user": QUIET + 'm.def("make", [] { return geo::Shape(); });'}
    project = project_of(tmp_path / "user", bodies, more='dependencies = ["provider"]')
    ran = build(project, env={"UV_FIND_LINKS": str(provider.out)})
    assert (ran.code, ran.rules) == (1, ["foreign-type"]), ran.text
    assert 'keep = ["pkg._user"]' in ran.first["fix"]
    assert ran.first["culprits"][1]["distribution"] == "provider"
    write_files(project, {"coimport.toml": 'isolation.keep = ["pkg._user"]'})
    assert ids_of(build(project))["pkg._user"] == ids_of(provider)["provider._owner"]


@pytest.mark.slow
def test_an_argument_that_nothing_in_the_wheel_binds_points_to_keep(tmp_path, build):
    ran = build(project_of(tmp_path, {"_user": 'm.def("take", [](const geo::Shape &) {});'}))
    assert (ran.code, ran.rules) == (1, ["foreign-type"]), ran.text
    assert "geo::Shape" in ran.first["message"]
    assert 'keep = ["pkg._user"]' in ran.first["fix"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("binding", "expected"), [("", (1, ["foreign-type"])), (BIND_SHAPE, (0, []))], ids=["no", "own"]
)
def test_a_foreign_type_is_still_found_when_the_survey_cannot_be_built(tmp_path, build, binding, expected):
    refusal = "\n#ifdef COIMPORT_SURVEY\n#error this needs the optimiser\n#endif\n"
    ran = build(project_of(tmp_path, {"_user": refusal + binding + 'm.def("take", [](const geo::Shape &) {});'}))
    assert (ran.code, ran.rules) == expected, ran.text


def test_symbols_read_the_same_from_msvc_and_from_gcc():
    microsoft = [
        "private: static void __cdecl pybind11::class_<struct a::D<int,class a::E>,struct a::B>::init_instance(void *)",
        "public: __cdecl pybind11::detail::type_caster_base<struct a::T>::type_caster_base<struct a::T>(void)",
        "void __cdecl pybind11::register_exception_translator(void (__cdecl *&&)(class std::exception_ptr))",
    ]
    itanium = [
        "pybind11::class_<a::D<int, a::E>, a::B>::init_instance(void*)",
        "pybind11::detail::type_caster_base<a::T>::type_caster_base()",
        "pybind11::register_exception_translator(void (*&&)(std::__exception_ptr::exception_ptr))",
    ]
    expected = {
        "binds": ["a::D<int,a::E>"],
        "extends": ["a::B"],
        "uses": ["a::T"],
        "takes": ["a::T"],
        "registers": ["exception translators"],
    }
    assert read_facts(microsoft) == read_facts(itanium) == expected
