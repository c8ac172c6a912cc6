"""One project, built by every toolchain and builder that this machine has."""

import importlib.util
import os

import pytest

from coimport.build.toolchains import toolchain_variables
from coimport.isolation.subjects import compiler_findings
from coimport.model.targets import Build, Platform, Target, Toolchain
from coimport.scan.inventory import read_environment
from coimport_buildcfg.tags import module_tag
from helpers.native import library
from helpers.projects import cmake_project, ids_of, light_module
from helpers.tools import posix_only, require, unavailable
from scan.toolbox import with_toolset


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


def test_a_mingw_module_is_refused_for_an_msvc_build(tmp_path):
    source = "API void *PyInit__a() { return 0; }"
    file = library(tmp_path / "pkg", "_a", source, "windows").rename(tmp_path / "pkg/_a.pyd")
    target = Target(Platform.WINDOWS, "x86_64", "3.12")

    def rules(toolchain):
        binaries = read_environment([tmp_path], Platform.WINDOWS).binaries
        return [(each.rule, each.severity) for each in compiler_findings(binaries, Build(target, toolchain))]

    assert (rules(Toolchain.MSVC), rules(Toolchain.MINGW)) == ([("wrong-compiler", "error")], [])
    with_toolset(file, 14, 44)
    file.write_bytes(file.read_bytes().replace(b"msvcrt.dll", b"others.dll"))
    assert (rules(Toolchain.MSVC), rules(Toolchain.MINGW)) == ([], [("wrong-compiler", "error")])


@posix_only
@pytest.mark.parametrize(
    ("users", "arch", "flags", "platform"),
    [
        ({}, "arm64", "-arch arm64", "macosx-11.0-arm64"),
        ({"MACOSX_DEPLOYMENT_TARGET": "14"}, "x86_64", "-arch x86_64", "macosx-14.0-x86_64"),
        ({"ARCHFLAGS": "-arch arm64 -arch x86_64"}, "arm64", None, None),
    ],
)
def test_a_mac_builds_for_the_cells_own_cpu(tmp_path, monkeypatch, users, arch, flags, platform):
    require("clang++")
    for name in ("ARCHFLAGS", "_PYTHON_HOST_PLATFORM", "MACOSX_DEPLOYMENT_TARGET"):
        monkeypatch.delenv(name, raising=False)
    for name, value in users.items():
        monkeypatch.setenv(name, value)
    variables = toolchain_variables(Build(Target(Platform.MACOS, arch, "3.12"), Toolchain.CLANG), tmp_path)
    assert (variables.get("ARCHFLAGS"), variables.get("_PYTHON_HOST_PLATFORM")) == (flags, platform)
