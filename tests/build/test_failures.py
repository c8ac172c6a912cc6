"""Each gives a cause and a next step, and no wheel."""

import io
import tarfile
from pathlib import Path

import pytest

from coimport.build.building import missing_for
from coimport.model.targets import Build, Platform, Target, Toolchain, host_target
from helpers.projects import make_project, write_files

linux_only = pytest.mark.skipif(host_target().platform is not Platform.LINUX, reason="about what Linux lacks")


def test_a_compile_error_is_shown(tmp_path, build):
    cmake = "cmake_minimum_required(VERSION 3.19)\nproject(pkg C)\nadd_library(plain MODULE plain.c)"
    ran = build(make_project(tmp_path, {"CMakeLists.txt": cmake, "plain.c": "#error the cause"}, requires=()))
    assert (ran.code, list(ran.out.iterdir())) == (3, [])
    assert "the cause" in ran.text
    assert "Traceback" not in ran.text
    log = Path(ran.result["incomplete"][0]["hint"].rpartition(" log is ")[2]).read_text()
    assert "The C compiler identification" in log and "the cause" in log


def test_a_missing_compiler(tmp_path, build):
    ran = build(make_project(tmp_path, {}), env={"CXX": "no-such-compiler"})
    assert ran.code == 3
    assert "no-such-compiler" in ran.text


def test_a_python_that_the_project_rules_out(tmp_path, build):
    ran = build(make_project(tmp_path, {}, more='requires-python = "<3"'))
    assert ran.code == 2
    assert "--python" in ran.text


def test_a_misspelt_module_in_the_config(tmp_path, build):
    table = '[tool.coimport.isolation]\nkeep = ["pkg._typo"]'
    ran = build(make_project(tmp_path, {}, backend="setuptools", requires=(), more=table))
    assert (ran.code, list(ran.out.iterdir())) == (2, [])
    assert "pkg._typo" in ran.text


@pytest.mark.parametrize(
    "files", [{"README": ""}, {"pyproject.toml": "[broken"}, {"pyproject.toml": "[build-system]\nrequires = 3"}]
)
def test_a_folder_that_is_no_project(tmp_path, build, files):
    assert build(write_files(tmp_path, files)).code == 2


def test_a_toolchain_for_another_platform(tmp_path, build):
    assert build(make_project(tmp_path, {}), "--platform", "linux", "--toolchain", "msvc").code == 2


def test_a_damaged_sdist_and_one_that_points_outside(tmp_path, build):
    with tarfile.open(tmp_path / "escape.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("pkg/../../escaped"), io.BytesIO())
    (tmp_path / "short.tar.gz").write_bytes((tmp_path / "escape.tar.gz").read_bytes()[:40])
    assert build(tmp_path / "short.tar.gz").code == 2
    ran = build(tmp_path / "escape.tar.gz")
    assert ran.code == 2
    assert "points outside" in ran.text


@linux_only
@pytest.mark.parametrize(
    ("platform", "arch", "toolchain", "builder", "hint"),
    [
        (Platform.LINUX, host_target().arch, Toolchain.GCC, "host", "apt-get install g++"),
        (Platform.WINDOWS, "x86_64", Toolchain.MINGW, "host", "apt-get install g++-mingw-w64-x86-64-posix"),
        (Platform.WINDOWS, host_target().arch, Toolchain.MSVC, "host", "COIMPORT_MSVC"),
        (Platform.MACOS, "arm64", Toolchain.CLANG, "host", "--toolchain zig"),
        (Platform.LINUX, "x86_64", Toolchain.GCC, "cibuildwheel", "install"),
    ],
)
def test_what_is_missing_comes_with_the_way_to_add_it(tmp_path, monkeypatch, platform, arch, toolchain, builder, hint):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("CXX", "COIMPORT_MSVC"):
        monkeypatch.delenv(name, raising=False)
    assert hint in missing_for(Build(Target(platform, arch, "3.12"), toolchain), builder).hint
