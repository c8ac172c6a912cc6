"""The cibuildwheel builder. The tests marked `container` need an engine and an image that has Python 3.11."""

import os
import shutil
import subprocess
import sys

import pytest

from coimport.build.builder import Job, ProjectTestsError
from coimport.build.cibuildwheel import choose_identifier
from coimport.build.cibuildwheel_root import working_folder
from coimport.build.recipe import read_recipe
from coimport.errors import BuildError
from coimport.isolation.subjects import build_subject
from coimport.model.config import Isolation
from coimport.model.targets import RELEASE_TOOLCHAIN, Build, Platform, Target, host_target
from coimport_buildcfg.policy import TagPolicy
from coimport_buildcfg.request import Request
from helpers.projects import make_project
from helpers.tools import REPOSITORY, require, write_files

LINUX = Build(Target(Platform.LINUX, host_target().arch, "3.11"), RELEASE_TOOLCHAIN[Platform.LINUX])
# The fixture, as a project in python/ with its header in ../cpp.
IN_A_SUBFOLDER = """
target_include_directories(_shapes PRIVATE ../cpp)
target_include_directories(_measure PRIVATE ../cpp)
file(GLOB_RECURSE found *.cpp)
list(LENGTH found count)
if(NOT count EQUAL 2 OR NOT FROM_CONFIG OR NOT FROM_FLAG)
  message(FATAL_ERROR "a setting was lost, or the build folder is among the sources: ${found}")
endif()
"""
SETTINGS = """
[tool.scikit-build]
build-dir = "../own-build"

[tool.cibuildwheel]
config-settings."cmake.define.FROM_CONFIG" = "ON"
repair-wheel-command = [
  "test -f {project}/own-build/CMakeCache.txt",
  "echo WARN''ING: a word from the repair tool",
  "auditwheel repair -w {dest_dir} {wheel}",
]
test-command = "python {package}/exercise_measure.py"
"""


def in_git(folder):
    require("git")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"], ["tag", "v1.2"]):
        subprocess.run(
            ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *command], cwd=folder, check=True
        )
    return folder.resolve()


@pytest.mark.container
def test_modules_that_share_a_type_are_built_repaired_and_tested(tmp_path, monkeypatch):
    project = shutil.copytree(REPOSITORY / "fixtures/shared-type", tmp_path / "python")
    write_files(tmp_path, {"cpp/square.h": (project / "square.h").read_text()})
    (project / "square.h").unlink()
    for name, more in (("CMakeLists.txt", IN_A_SUBFOLDER), ("pyproject.toml", SETTINGS)):
        (project / name).write_text((project / name).read_text() + more)
    monkeypatch.chdir(in_git(tmp_path) / "python")

    settings = {"cmake.define.FROM_FLAG": "ON"}
    built = build_subject(project, LINUX, builder="cibuildwheel", isolation=Isolation(), config_settings=settings)
    assert "manylinux" in built.wheel.name
    assert len({each.pybind11_ids for each in built.inventory.binaries}) == 1
    assert [(each.rule, each.severity) for each in built.findings] == [
        ("split-type", "warning"),
        ("repair-warning", "warning"),
    ]
    assert built.findings[1].message.endswith(": a word from the repair tool")
    _, first, *_, last = built.log.split("==== coimport: build ")
    assert "TypeError" in first
    assert "Testing wheel" in last and "TypeError" not in last


@pytest.mark.container
def test_the_version_comes_from_git_and_tests_that_fail_leave_no_wheel(tmp_path, monkeypatch):
    settings = """
        [build-system]
        requires = ["setuptools", "setuptools-scm"]
        [tool.setuptools_scm]
        root = ".."
        [tool.cibuildwheel]
        repair-wheel-command = ""
        test-command = "false"
    """
    setup = "import setuptools as s; s.setup(name='plain', ext_modules=[s.Extension('plain', ['plain.c'])])"
    project = write_files(tmp_path / "python", {"pyproject.toml": settings, "setup.py": setup, "plain.c": ""})
    monkeypatch.chdir(in_git(tmp_path) / "python")
    with pytest.raises(ProjectTestsError, match="failed its own tests") as raised:
        build_subject(project, LINUX, builder="cibuildwheel", isolation=Isolation())
    assert "plain-1.2-cp311" in raised.value.log


def identifier(folder, settings, target):
    project = make_project(folder, {}, more=f"[tool.cibuildwheel]\n{settings}")
    job = Job(project, read_recipe(project), Build(target, RELEASE_TOOLCHAIN[target.platform]), {})
    return choose_identifier(job, [sys.executable, "-m", "cibuildwheel"], dict(os.environ), project)


@pytest.mark.parametrize(
    ("settings", "target", "expected"),
    [
        ('macos.archs = ["universal2"]', Target(Platform.MACOS, "arm64", "3.12"), "cp312-macosx_universal2"),
        ('macos.archs = ["x86_64"]', Target(Platform.MACOS, "arm64", "3.12"), "cp312-macosx_arm64"),
        ("", Target(Platform.LINUX, "x86_64", "3.14", "musl", "t"), "cp314t-musllinux_x86_64"),
    ],
)
def test_the_projects_own_archs_come_first(tmp_path, settings, target, expected):
    assert identifier(tmp_path, settings, target) == expected


@pytest.mark.parametrize(("python", "cause"), [("3.8", "no longer builds"), ("3.12", "do not select")])
def test_a_wheel_that_cibuildwheel_would_not_build(tmp_path, python, cause):
    with pytest.raises(BuildError, match=cause):
        identifier(tmp_path, 'skip = "cp312-*"', Target(Platform.LINUX, "x86_64", python))


@pytest.mark.parametrize(
    ("settings", "script", "expected"),
    [
        ("", "", "."),
        ("pytest {project}/tests", "", "python"),
        ("pytest {project}/python/tests", "", "."),
        ("pytest {project}/tests", "add_subdirectory(${PROJECT_SOURCE_DIR}/../cpp cpp)", "."),
        ("pytest {project}/tests", "execute_process(COMMAND git describe)", "."),
    ],
)
def test_the_container_sees_the_repository_unless_the_settings_mean_the_subfolder(
    tmp_path, monkeypatch, settings, script, expected
):
    more = f'[tool.cibuildwheel]\ntest-command = "{settings}"'
    project = make_project(tmp_path / "python", {"CMakeLists.txt": script, "tests/a": "", "../cpp/a": ""}, more=more)
    top = in_git(tmp_path)
    monkeypatch.chdir(project)
    assert working_folder(top / "python") == top / expected


def test_the_wrapper_passes_on_the_hooks_that_the_project_has(tmp_path):
    write_files(tmp_path, {"own/backend.py": "def build_editable(folder): return folder + '/made.whl'"})
    Request(TagPolicy("pkg"), "backend", ["own"]).deploy(tmp_path)
    code = "from coimport_buildcfg import backend as b; print(b.build_editable('out'), hasattr(b, 'build_sdist'))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split() == [b"out/made.whl", b"False"]
