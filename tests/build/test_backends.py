"""Unmodified setuptools and meson-python projects, nanobind, and source releases."""

import subprocess
import sys
import tarfile
import zipfile

import pytest

from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.targets import Platform
from coimport_buildcfg.tags import module_tag
from helpers.projects import (
    CMAKE_START,
    PYBIND11,
    builds_in,
    ids_of,
    light_helper,
    light_module,
    make_project,
    write_files,
)

SETUP = """
import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class OwnFlags(build_ext):
    def build_extensions(self):
        for extension in self.extensions:
            extension.extra_compile_args = ["-DMODULE=" + extension.name.rpartition(".")[2]]
        super().build_extensions()

modules = [Extension(name, ["both.cpp"], include_dirs=[pybind11.get_include()]) for name in ("pkg._a", "pkg.sub._b")]
setup(name="From.Setup", version="1", packages=["pkg"], ext_modules=modules, cmdclass={"build_ext": OwnFlags})
"""
SETUP_WITH_CMAKE = """
import os, subprocess, sys, pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class CMake(build_ext):
    def build_extension(self, extension):
        out = os.path.dirname(os.path.abspath(self.get_ext_fullpath(extension.name)))
        defines = [f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={out}", f"-Dpybind11_DIR={pybind11.get_cmake_dir()}"]
        subprocess.check_call(["cmake", "-B", self.build_temp, f"-DPython_EXECUTABLE={sys.executable}", *defines])
        subprocess.check_call(["cmake", "--build", self.build_temp])

setup(ext_modules=[Extension("pkg._a", [])], cmdclass={"build_ext": CMake})
"""
MESON = """
project('pkg', 'cpp', default_options: ['buildtype=plain'])
add_project_arguments('-Werror', language: 'cpp')
py = import('python').find_installation(pure: false)
headers = [dependency('pybind11'), py.dependency()]
helper = static_library('helper', 'helper.cpp', dependencies: headers)
py.extension_module('_a', '_a.cpp', link_with: helper, dependencies: headers, cpp_args: '-DX',
  install: true, subdir: 'pkg')
py.extension_module('_b', '_b.cpp', dependencies: headers, install: true, subdir: 'pkg/sub')
"""
NANOBIND = """
cmake_minimum_required(VERSION 3.19)
project(pkg CXX)
set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)
foreach(name _a _b _c)
  nanobind_add_module(${name} NOMINSIZE ${name}.cpp)
  install(TARGETS ${name} DESTINATION pkg)
endforeach()
"""
NEEDS_BACKEND = 'dependencies = ["nanobind-backend"]\n[tool.scikit-build]\ncmake.version = ">=3.26"'


def setuptools_project(folder):
    files = {"setup.py": SETUP, "both.cpp": light_module("MODULE"), "pkg/__init__.py": ""}
    return write_files(folder, files | {"pyproject.toml": f'[build-system]\nrequires = ["setuptools", "{PYBIND11}"]'})


def assert_isolated(ran, distribution, modules):
    ids = ids_of(ran)
    assert [name for name in modules if module_tag(distribution, name) not in ids[name]] == []
    assert (ran.rules, builds_in(ran)) == ([], 1)


def test_setuptools_gives_each_module_an_id_and_ignores_a_stale_build_folder(tmp_path, build):
    project = setuptools_project(tmp_path / "mon café")
    stale = f"build/lib.linux-x86_64-{sys.implementation.cache_tag}/pkg/stale.py"
    ran = build(write_files(project, {stale: ""}))
    assert_isolated(ran, "from-setup", ["pkg._a", "pkg.sub._b"])
    assert "pkg/stale.py" not in zipfile.ZipFile(next(ran.out.iterdir())).namelist()
    assert not list(project.glob("*.egg-info"))


@pytest.mark.slow
def test_an_sdist_builds(tmp_path, build):
    with tarfile.open(tmp_path / "pkg-1.tar.gz", "w:gz") as archive:
        archive.add(setuptools_project(tmp_path / "source"), "pkg-1")
    assert module_tag("from-setup", "pkg._a") in ids_of(build(tmp_path / "pkg-1.tar.gz"))["pkg._a"]


@pytest.mark.slow
def test_a_setup_py_that_starts_cmake_itself(tmp_path, build):
    cmake = CMAKE_START + "pybind11_add_module(_a _a.cpp)"
    files = {"setup.py": SETUP_WITH_CMAKE, "CMakeLists.txt": cmake, "_a.cpp": light_module("_a")}
    assert_isolated(build(make_project(tmp_path, files, backend="setuptools")), "pkg", ["pkg._a"])


def test_meson_gives_each_module_an_id(tmp_path, build):
    sources = {"_a.cpp": light_module("_a", ["helper"]), "_b.cpp": light_module("_b")}
    files = {"meson.build": MESON, "helper.cpp": light_helper("helper"), **sources}
    ran = build(make_project(tmp_path / "mon café", files, backend="meson-python"))
    assert_isolated(ran, "pkg", ["pkg._a", "pkg.sub._b"])


@pytest.mark.parametrize("mode", [pytest.param("", marks=pytest.mark.slow), "BACKEND_MODULE nanobind_backend"])
def test_nanobind_modules_get_domains_and_keep_the_types_that_they_share(tmp_path, build, mode):
    start = "#include <nanobind/nanobind.h>\nnamespace nb = nanobind;\nstruct Box { int size = 7; }; struct Own {};\n"
    bind_own = 'nb::class_<Own>(m, "Own");'
    files = {
        "CMakeLists.txt": NANOBIND.replace("NOMINSIZE", f"NOMINSIZE {mode}"),
        "_a.cpp": start + 'NB_MODULE(_a, m) { nb::class_<Box>(m, "Box").def(nb::init<>()); }',
        "_b.cpp": start + f'NB_MODULE(_b, m) {{ m.def("size", [](Box &box) {{ return box.size; }}); {bind_own} }}',
        "_c.cpp": start + f"NB_MODULE(_c, m) {{ {bind_own} }}",
    }
    ran = build(make_project(tmp_path / "project", files, requires=["nanobind>=3"], more=NEEDS_BACKEND))
    assert (ran.code, ran.rules) == (0, ["split-type"]), ran.text
    assert 'groups = [["pkg._a", "pkg._b"]]' in ran.first["fix"]
    environment = provide_environment(find_interpreter(Platform.LINUX, None), [str(next(ran.out.iterdir()))])
    script = "from pkg import _a, _b, _c; assert _b.size(_a.Box()) == 7 and _b.Own is not _c.Own"
    subprocess.run([environment.python, "-W", "error", "-c", script], cwd=tmp_path, check=True)
