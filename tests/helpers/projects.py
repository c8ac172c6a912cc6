"""Small projects to build."""

import json

from helpers.tools import write_files

PYBIND11 = "pybind11>=3.0,<3.1"
BACKENDS = {
    "scikit-build-core": "scikit_build_core.build",
    "setuptools": "setuptools.build_meta",
    "meson-python": "mesonpy",
}
FIND_PYBIND11 = """
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
"""
CMAKE_START = f"cmake_minimum_required(VERSION 3.19...4.0)\nproject(sample CXX)\n{FIND_PYBIND11}"

# pybind11's own header makes the id, as its internals.h does, without the ten seconds that the rest takes to compile.
_ID = """
#include <pybind11/conduit/pybind11_platform_abi_id.h>
#define ID "__pybind11_internals_v11" PYBIND11_COMPILER_TYPE_LEADING_UNDERSCORE PYBIND11_PLATFORM_ABI_ID "__"
"""


def light_module(name, calls=(), first=""):
    """An extension that holds its pybind11 id, and calls each of the `light_helper` functions in `calls`."""
    declared = "".join(f"const char *{function}();\n" for function in calls)
    called = "".join(f'PyModule_AddStringConstant(m, "{function}", {function}());\n' for function in calls)
    return f"""{first}{_ID}{declared}
        #define JOIN(a, b) a##b
        #define INIT(name) JOIN(PyInit_, name)
        static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "light", nullptr, -1}};
        PyMODINIT_FUNC INIT({name})() {{
            PyObject *m = PyModule_Create(&definition);
            PyModule_AddStringConstant(m, "id", ID);
            {called}
            return m;
        }}
    """


def light_helper(function, with_pybind11=True):
    body = f"const char *{function}() {{ return ID; }}\n"
    return _ID + body if with_pybind11 else body.replace("ID", '"plain"')


def real_module(name, body, first=""):
    return f"#include <pybind11/pybind11.h>\nnamespace py = pybind11;\n{first}\nPYBIND11_MODULE({name}, m) {{{body}}}\n"


def make_project(folder, files, *, name="pkg", backend="scikit-build-core", requires=(PYBIND11,), more=""):
    """`more` goes at the end of pyproject.toml, where it continues the [project] table."""
    head = f'[build-system]\nrequires = {json.dumps([backend, *requires])}\nbuild-backend = "{BACKENDS[backend]}"\n'
    pyproject = f'{head}\n[project]\nname = "{name}"\nversion = "1.0"\n{more}'
    return write_files(folder, {"pyproject.toml": pyproject, f"{name}/__init__.py": "", **files})


def cmake_project(folder, modules, *, cmake="", name="pkg", files=None, **options):
    """`modules` maps each module's name within the package to its source."""
    rules = "".join(
        f"pybind11_add_module({module} {module}.cpp)\ninstall(TARGETS {module} DESTINATION {name})\n"
        for module in modules
    )
    sources = {f"{module}.cpp": source for module, source in modules.items()}
    files = {"CMakeLists.txt": CMAKE_START + rules + cmake, **sources, **(files or {})}
    return make_project(folder, files, name=name, **options)


def ids_of(ran):
    """From a build's result: each module's one pybind11 id."""
    assert ran.code == 0, ran.text
    binaries = [binary for binary in ran.result["binaries"] if binary["pybind11_ids"]]
    assert {len(binary["pybind11_ids"]) for binary in binaries} == {1}, binaries
    return {binary["module"] or binary["file"]: binary["pybind11_ids"][0] for binary in binaries}


def builds_in(ran):
    """How many builds a run started."""
    return sum(line.startswith("building ") for line in ran.text.splitlines())
