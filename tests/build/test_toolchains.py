"""One project, built by every toolchain and builder that this machine has."""

import importlib.util
import os

import pytest

from coimport_buildcfg.tags import module_tag
from helpers.projects import cmake_project, ids_of, light_module, write_files
from helpers.tools import coimport, require, unavailable


@pytest.fixture
def project(tmp_path):
    return cmake_project(tmp_path / "mon café", {"_a": light_module("_a")})


def assert_built(ran, wheel_ending, file_ending):
    assert module_tag("pkg", "pkg._a") in ids_of(ran)["pkg._a"]
    assert ran.result["wheels"][0]["file"].endswith(wheel_ending)
    assert ran.result["binaries"][0]["file"].endswith(file_ending)


@pytest.mark.slow
def test_clang(project, build):
    require("clang++")
    assert_built(build(project, "--toolchain", "clang"), ".whl", ".so")


def test_mingw(project, build):
    require("x86_64-w64-mingw32-g++-posix")
    assert_built(build(project, "--toolchain", "mingw"), "-win_amd64.whl", "-win_amd64.pyd")


@pytest.mark.slow
def test_zig(project, build):
    if not importlib.util.find_spec("ziglang"):
        unavailable("ziglang is not installed")
    assert_built(build(project, "--toolchain", "zig"), "-macosx_11_0_arm64.whl", "-darwin.so")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "nt" and "COIMPORT_MSVC" not in os.environ, reason="needs your own MSVC")
def test_msvc(project, build):
    assert_built(build(project, "--toolchain", "msvc"), "-win_amd64.whl", "-win_amd64.pyd")


@pytest.mark.slow
@pytest.mark.skipif("CIBW_CONTAINER_ENGINE" not in os.environ, reason="needs a container engine and an image")
def test_cibuildwheel_keeps_the_projects_settings_for_a_subject_in_a_subfolder(tmp_path):
    needs = 'if(NOT FROM_CONFIG OR NOT FROM_FLAG OR NOT EXISTS /tmp/before)\nmessage(FATAL_ERROR "lost")\nendif()'
    table = '[tool.cibuildwheel]\nconfig-settings."cmake.define.FROM_CONFIG" = "ON"\n'
    table += 'before-build = "cp {project}/coimport.toml /tmp/before"'
    cmake_project(tmp_path / "python", {"_a": light_module("_a")}, cmake=needs, more=table)
    write_files(tmp_path, {"coimport.toml": 'subjects = ["python"]\nbuilder = "cibuildwheel"'})
    ran = coimport("build", "-C", "cmake.define.FROM_FLAG=ON", cwd=tmp_path)
    assert_built(ran, "_x86_64.whl", ".so")
    assert "manylinux" in ran.result["wheels"][0]["file"]
