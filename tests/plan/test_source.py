import pytest

from coimport.model.results import Result
from coimport.plan.source import identify_source, source_files
from coimport.report.html import render_html
from coimport.report.junit import render_junit
from coimport.report.markdown import render_markdown
from helpers.adopters import commit_all, git
from helpers.tools import write_files

FILES = {"pyproject.toml": "[tool.coimport]\n", "src/é a.c": "int a;\nint b;\n", "build/rules.cmake": "# source\n"}
PLAN = '{"schema": 1, "config_digest": "", "cells": []}'


@pytest.fixture(params=["git", "plain"])
def root(request, tmp_path):
    folder = write_files(tmp_path / "project", FILES)
    if request.param == "git":
        commit_all(folder)
    return folder


def test_outputs_do_not_change_the_source(root):
    before = identify_source(root)
    outputs = {
        "anywhere/plan.json": PLAN,
        "anywhere/evidence/cut.json": "{",
        "anywhere/artifacts/demo-1.tar.gz": "",
        "anywhere/notes.md": "",
        "src/my.lock": PLAN,
        "result": '{"schema": 1, "verdict": "pass", "findings": []}',
        "a.html": render_html(Result("run")),
        "a.xml": render_junit(Result("run")),
        "a.md": render_markdown(Result("run")),
        "named/evidence/x.json": "",
        "run.log": "",
        "dist/demo-1.tar.gz": "",
        "built/demo-1-py3-none-any.whl": "",
        ".nox/x": "",
        ".tox/x": "",
        "env/pyvenv.cfg": "",
        "build/cp311/CMakeCache.txt": "",
    }
    write_files(root, outputs)
    assert identify_source(root, [root / "named"]) == before
    assert source_files(root, [root / "named"]) == sorted(root / name for name in FILES)


@pytest.mark.parametrize("name", [*FILES, "src/new.c", "src/data.json", "evidence/model.py"])
def test_any_edit_changes_it_even_where_results_are_written(root, name):
    before = identify_source(root)
    write_files(root, {name: '{"edited": 1}'})
    first = identify_source(root, [root / "build"])
    write_files(root, {name: '{"edited": 2}'})
    assert len({before.digest, first.digest, identify_source(root).digest}) == 3
    assert (first.commit, first.dirty) == (before.commit, before.commit is not None)


def test_a_deleted_file_changes_it(root):
    before = identify_source(root)
    (root / "src/é a.c").unlink()
    assert identify_source(root) != before
    assert len(source_files(root)) == len(FILES) - 1


def test_a_crlf_checkout_is_the_same_source(tmp_path):
    commit = commit_all(write_files(tmp_path / "first", FILES))
    git(tmp_path, "clone", "--quiet", "--config", "core.autocrlf=true", "first", "second")
    assert b"\r\n" in (tmp_path / "second/src/é a.c").read_bytes()
    source = identify_source(tmp_path / "second")
    assert (source, source.commit, source.dirty) == (identify_source(tmp_path / "first"), commit, False)


def test_a_project_in_a_subfolder_sees_edits_to_the_rest_of_the_repository(tmp_path):
    root = write_files(tmp_path / "python", FILES)
    commit = commit_all(write_files(tmp_path, {"core.c": ""}))
    write_files(tmp_path, {"scratch.txt": ""})
    assert (identify_source(root).commit, identify_source(root).dirty) == (commit, False)
    git(tmp_path, "update-index", "--assume-unchanged", "core.c")
    assert not identify_source(root).dirty
    write_files(tmp_path, {"core.c": "int c;"})
    assert identify_source(root).dirty


def test_a_project_that_the_repository_ignores_is_outside_git(tmp_path):
    commit_all(write_files(tmp_path / "outer", {".gitignore": "inner/"}))
    inner = write_files(tmp_path / "outer/inner", FILES)
    assert identify_source(inner) == identify_source(write_files(tmp_path / "alone", FILES))


@pytest.mark.parametrize(("variable", "value"), [("PATH", ""), ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")])
def test_git_missing_or_refusing(tmp_path, monkeypatch, variable, value):
    commit_all(write_files(tmp_path / "cloned", FILES))
    monkeypatch.setenv(variable, value)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    assert identify_source(tmp_path / "cloned") == identify_source(write_files(tmp_path / "plain", FILES))


def test_an_edit_inside_a_submodule_counts(tmp_path):
    commit_all(write_files(tmp_path / "extern", {"lib.c": ""}))
    commit_all(write_files(tmp_path, FILES))
    clean = identify_source(tmp_path)
    assert not clean.dirty
    assert tmp_path / "extern/lib.c" in source_files(tmp_path)
    write_files(tmp_path, {"extern/lib.c": "int d;"})
    assert identify_source(tmp_path).digest != clean.digest
