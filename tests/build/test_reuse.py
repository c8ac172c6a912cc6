"""A wheel is reused exactly when nothing that went into it has changed."""

import os
import subprocess
import zipfile

import pytest

from coimport.build.sources import read_sources, script_inputs
from coimport.build.staging import stage
from helpers.projects import builds_in, make_project, write_files
from helpers.tools import coimport, require

CMAKE = """
cmake_minimum_required(VERSION 3.19)
project(pkg C)
add_library(plain MODULE plain.c)
target_include_directories(plain PRIVATE ${FAR})
install(TARGETS plain DESTINATION pkg)
"""
SOURCE = '#include "../near/near.h"\n#include "far.h"\nconst char *text = NEAR FAR;'


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    require("git")
    files = {"project/a.c": "a", "project/.gitignore": "*.h", "project/build/rules.cmake": "", "docs/page.md": ""}
    top = write_files(tmp_path / "top", files | {"project/setup.py": "os.environ['WITH_GPU']"})
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"], ["tag", "v1.2"]):
        git(top, *command)
    return top


def test_outside_headers_and_flags_rebuild_and_by_products_do_not(tmp_path, build):
    write_files(tmp_path, {"near/near.h": '#define NEAR "near-1"', "far away/far.h": '#define FAR "far-1"'})
    project = make_project(tmp_path / "project", {"CMakeLists.txt": CMAKE, "plain.c": SOURCE}, requires=())
    setting = ("-C", f"cmake.define.FAR={tmp_path / 'far away'}")

    def library(ran):
        assert ran.code == 0, ran.text
        return zipfile.ZipFile(next(ran.out.iterdir())).read("pkg/libplain.so")

    first = coimport("build", *setting, "--out", "wheels", "--json", "first.json", cwd=project, with_json=False)
    assert (first.code, builds_in(first)) == (0, 1), first.text
    write_files(project, {".nox/matrix/pyvenv.cfg": "", ".tox/log": "", "run.log": "", "pkg/__pycache__/a.pyc": ""})
    assert builds_in(build(project, *setting)) == 0
    write_files(tmp_path, {"near/near.h": '#define NEAR "near-2"'})
    assert b"near-2far-1" in library(build(project, *setting))
    write_files(tmp_path, {"far away/far.h": '#define FAR "far-2"'})
    assert b"near-2far-2" in library(build(project, *setting))
    assert builds_in(build(project, *setting, env={"CFLAGS": "-O1"})) == 1


@pytest.mark.parametrize("changed", ["project/a.c", "project/new.c", "project/ignored.h", "project/build/rules.cmake"])
def test_every_file_in_the_project_counts(repository, changed):
    before = read_sources(repository / "project").digest
    write_files(repository, {changed: "other"})
    assert read_sources(repository / "project").digest != before


def test_a_link_counts_by_what_it_leads_to(repository):
    (repository / "project/linked").symlink_to(repository / "docs")
    (repository / "docs/loop").symlink_to(repository / "project")
    before = read_sources(repository / "project").digest
    write_files(repository, {"docs/page.md": "other"})
    assert read_sources(repository / "project").digest != before


def test_only_variables_that_the_project_names_count(repository, monkeypatch):
    sources = read_sources(repository / "project")
    before = script_inputs(sources, False)
    monkeypatch.setenv("UNRELATED", "1")
    assert script_inputs(sources, False) == before
    monkeypatch.setenv("WITH_GPU", "1")
    assert script_inputs(sources, False) != before


def test_a_new_tag_counts_only_for_a_version_that_is_not_written_down(repository):
    sources = read_sources(repository / "project")
    static, dynamic = script_inputs(sources, False), script_inputs(sources, True)
    git(repository, "commit", "--allow-empty", "-qm", "more")
    assert (script_inputs(sources, False) == static, script_inputs(sources, True) == dynamic) == (True, False)


def test_git_describes_the_copy_as_it_does_the_original(repository, tmp_path):
    index = os.stat(repository / ".git/index")
    copy = stage(read_sources(repository / "project"), tmp_path / "clean")
    assert git(copy, "describe", "--tags", "--dirty") == "v1.2\n"
    write_files(repository, {"project/a.c": "edited"})
    copy = stage(read_sources(repository / "project"), tmp_path / "dirty")
    assert git(copy, "describe", "--tags", "--dirty") == "v1.2-dirty\n"
    assert os.stat(repository / ".git/index").st_mtime_ns == index.st_mtime_ns


def test_a_submodule_counts_and_a_build_may_ask_git_to_update_it(repository, tmp_path):
    git(tmp_path, "clone", "-q", repository, "other")
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "other", "extern")
    before = read_sources(repository).digest
    write_files(repository, {"extern/project/a.c": "edited"})
    assert read_sources(repository).digest != before
    copy = stage(read_sources(repository), tmp_path / "copy")
    git(copy, "submodule", "update", "--init", "--recursive")
    assert (copy / "extern/project/a.c").read_text() == "edited"
