"""Unmodified scikit-build-core projects."""

import zipfile

import pytest

from coimport_buildcfg.tags import group_tag, module_tag, wheel_tag
from helpers.projects import (
    CMAKE_START,
    FIND_PYBIND11,
    builds_in,
    cmake_project,
    ids_of,
    light_helper,
    light_module,
    make_project,
    real_module,
)

AWKWARD = {
    "CMakeLists.txt": f"""
        cmake_minimum_required(VERSION 3.15...4.0)
        set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES "${{CMAKE_CURRENT_LIST_DIR}}/own_hook.cmake")
        set(CMAKE_PROJECT_INCLUDE_BEFORE "${{CMAKE_CURRENT_LIST_DIR}}/own_hook.cmake")
        project(awkward CXX)
        set(CMAKE_CXX_FLAGS "-Werror")
        if(NOT OWN_HOOK_RAN OR NOT FROM_DEFINE OR NOT FROM_ARGS)
          message(FATAL_ERROR "a setting of the project was lost")
        endif()
        {FIND_PYBIND11}
        add_library(plain STATIC plain.cpp)
        add_library(static_part STATIC static_part.cpp)
        add_library(awkward::static ALIAS static_part)
        add_library(object_part OBJECT object_part.cpp)
        add_library(shared_part SHARED shared_part.cpp)
        foreach(part static_part object_part shared_part)
          target_link_libraries(${{part}} PRIVATE pybind11::module)
        endforeach()
        install(TARGETS shared_part DESTINATION pkg)
        add_library(by_hand SHARED by_hand.cpp)
        set_target_properties(by_hand PROPERTIES PREFIX "" OUTPUT_NAME _shared INSTALL_RPATH $ORIGIN)
        target_link_libraries(by_hand PRIVATE pybind11::module shared_part plain)
        install(TARGETS by_hand DESTINATION ${{SKBUILD_PLATLIB_DIR}}/pkg)
        add_subdirectory(nested)
    """,
    "own_hook.cmake": "set(OWN_HOOK_RAN ON)",
    "nested/CMakeLists.txt": """
        project(nested CXX)
        pybind11_add_module(first first.cpp $<TARGET_OBJECTS:object_part>)
        pybind11_add_module(second second.cpp)
        target_link_libraries(first PRIVATE plain)
        target_link_libraries(second PRIVATE $<$<BOOL:1>:awkward::static>)
        foreach(name first second)
          set_target_properties(${name} PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${name})
          install(TARGETS ${name} DESTINATION pkg/${name})
        endforeach()
    """,
    "nested/first.cpp": light_module("_core", ["object_part", "plain"]),
    "nested/second.cpp": light_module("_core", ["static_part"]),
    "by_hand.cpp": light_module("_shared", ["shared_part", "plain"]),
    "plain.cpp": light_helper("plain", with_pybind11=False),
    **{f"{part}.cpp": light_helper(part) for part in ("static_part", "object_part", "shared_part")},
}
AWKWARD_SETTINGS = """
[tool.scikit-build]
build-dir = "build"
cmake.args = ["-DFROM_ARGS=ON"]
cmake.define.FROM_DEFINE = "ON"
"""
HELPER_FOR_TWO = """
add_library(helper STATIC helper.cpp)
target_link_libraries(helper PRIVATE pybind11::module)
target_link_libraries(_a PRIVATE helper)
target_link_libraries(_b PRIVATE helper)
"""


def three_modules(folder, calls=(), **options):
    modules = {"_a": light_module("_a", calls), "_b": light_module("_b", calls), "_c": light_module("_c")}
    return cmake_project(folder, modules, files={"helper.cpp": light_helper("helper")}, **options)


def test_an_awkward_project_is_isolated_by_one_build_and_left_untouched(tmp_path, build):
    project = make_project(tmp_path / "mon café", AWKWARD, more=AWKWARD_SETTINGS)
    before = sorted(project.rglob("*"))
    ran = build(project)
    ids = ids_of(ran)
    for module in ("pkg._shared", "pkg.first._core", "pkg.second._core"):
        assert f"_v11_{module_tag('pkg', module)}_" in ids[module]
    assert ids["pkg/libshared_part.so"] == ids["pkg._shared"]
    assert (ran.rules, builds_in(ran)) == ([], 1)
    assert sorted(project.rglob("*")) == before
    assert [path.suffix for path in ran.out.iterdir()] == [".whl"]


@pytest.mark.slow
def test_a_module_that_cmake_installs_as_a_plain_file_gets_its_name_from_the_wheel(tmp_path, build):
    cmake = """
        pybind11_add_module(target _a.cpp)
        set_target_properties(target PROPERTIES OUTPUT_NAME _a LIBRARY_OUTPUT_DIRECTORY staged)
        install(DIRECTORY ${CMAKE_BINARY_DIR}/staged/ DESTINATION pkg/deep)
    """
    project = make_project(tmp_path, {"CMakeLists.txt": CMAKE_START + cmake, "_a.cpp": light_module("_a")})
    assert module_tag("pkg", "pkg.deep._a") in ids_of(build(project))["pkg.deep._a"]


def test_groups_and_keep(tmp_path, build):
    table = '[tool.coimport.isolation]\ngroups = [["pkg._a", "pkg._b"]]\nkeep = ["pkg._c"]'
    ran = build(three_modules(tmp_path, ["helper"], cmake=HELPER_FOR_TWO, more=table))
    ids = ids_of(ran)
    assert group_tag("pkg", ["pkg._a", "pkg._b"]) in ids["pkg._a"]
    assert ids["pkg._a"] == ids["pkg._b"]
    assert "_v11_system_" in ids["pkg._c"]
    assert (ran.rules, builds_in(ran)) == ([], 1)


@pytest.mark.slow
def test_wheel_scope_and_no_isolation(tmp_path, build):
    project = three_modules(tmp_path, more='[tool.coimport.isolation]\nscope = "wheel"')
    assert {wheel_tag("pkg") in found for found in ids_of(build(project)).values()} == {True}
    assert {"_v11_system_" in found for found in ids_of(build(project, "--no-isolate")).values()} == {True}


def test_modules_that_link_one_pybind11_helper_are_grouped(tmp_path, build):
    ran = build(three_modules(tmp_path, ["helper"], cmake=HELPER_FOR_TWO))
    ids = ids_of(ran)
    assert ids["pkg._a"] == ids["pkg._b"] != ids["pkg._c"]
    assert ran.rules == ["shared-helper"]
    assert 'groups = [["pkg._a", "pkg._b"]]' in ran.first["fix"]


@pytest.mark.slow
def test_a_helper_shared_with_a_kept_module_is_an_error(tmp_path, build):
    table = '[tool.coimport.isolation]\nkeep = ["pkg._a"]'
    ran = build(three_modules(tmp_path, ["helper"], cmake=HELPER_FOR_TWO, more=table))
    assert (ran.code, list(ran.out.iterdir())) == (1, [])
    assert 'keep = ["pkg._a", "pkg._b"]' in ran.first["fix"]


@pytest.mark.slow
def test_a_projects_own_id_stands_unless_it_would_leave_two(tmp_path, build):
    own = 'PRIVATE PYBIND11_COMPILER_TYPE="_mine"'
    cmake = HELPER_FOR_TWO.replace("target_link_libraries(_b PRIVATE helper)", "")
    cmake += f"target_compile_definitions(_a {own})\ntarget_compile_definitions(_b {own})\nadd_compile_options(-Werror)"
    modules = {"_a": light_module("_a", ["helper"]), "_b": light_module("_b")}
    ran = build(cmake_project(tmp_path, modules, cmake=cmake, files={"helper.cpp": light_helper("helper")}))
    ids = ids_of(ran)
    assert module_tag("pkg", "pkg._a") in ids["pkg._a"]
    assert "_v11_mine_" in ids["pkg._b"]
    assert ran.rules == ["own-id"]


@pytest.mark.slow
def test_a_define_in_the_source_survives_warnings_as_errors(tmp_path, build):
    source = light_module("_a", first='#define PYBIND11_COMPILER_TYPE "_mine"\n')
    ran = build(cmake_project(tmp_path, {"_a": source}, cmake="target_compile_options(_a PRIVATE -Werror)"))
    assert "_v11_mine_" in ids_of(ran)["pkg._a"]


def test_a_default_id_and_two_ids_are_errors_and_leave_no_wheel(tmp_path, build):
    undefine = "#undef PYBIND11_COMPILER_TYPE\n"
    modules = {"_a": light_module("_a", first=undefine), "_b": light_module("_b", ["helper"])}
    files = {"helper.cpp": undefine + light_helper("helper")}
    ran = build(cmake_project(tmp_path, modules, cmake="target_sources(_b PRIVATE helper.cpp)", files=files))
    assert (ran.code, ran.rules, list(ran.out.iterdir())) == (1, ["not-isolated"] * 2, [])
    assert "pkg._a still has the default id" in ran.first["message"]
    assert "pkg._b holds 2 pybind11 ids" in ran.result["findings"][1]["message"]


@pytest.mark.slow
def test_a_pybind11_that_is_too_old_is_an_error(tmp_path, build):
    cmake = """
        cmake_minimum_required(VERSION 3.19)
        project(old CXX)
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_include(), end='')"
                        OUTPUT_VARIABLE headers)
        python_add_library(_a MODULE WITH_SOABI _a.cpp)
        target_include_directories(_a PRIVATE ${headers})
        install(TARGETS _a DESTINATION pkg)
    """
    files = {"CMakeLists.txt": cmake, "_a.cpp": real_module("_a", 'm.def("f", [] {});', "")}
    ran = build(make_project(tmp_path, files, requires=["pybind11==2.5.0"]), "--python", "3.9")
    assert (ran.code, ran.rules) == (1, ["not-isolated"]), ran.text
    assert "2.6" in ran.first["fix"]


def test_a_project_without_native_code_builds(tmp_path, build):
    ran = build(make_project(tmp_path, {}, backend="setuptools", requires=()))
    assert (ran.code, ran.rules) == (0, [])
    assert "pkg/__init__.py" in zipfile.ZipFile(next(ran.out.iterdir())).namelist()
