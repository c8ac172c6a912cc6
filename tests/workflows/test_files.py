import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from helpers.tools import REPOSITORY, coimport, require, write_files

OWN = sorted(REPOSITORY.glob(".github/workflows/*.yml"))
ACTION = REPOSITORY / ".github/actions/coimport/action.yml"


def load(path):
    return yaml.safe_load(path.read_text("utf-8"))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """What `init` writes for a new project, and for one that publishes already."""
    project = {"pyproject.toml": "[project]\nname = 'demo'"}
    new = write_files(tmp_path_factory.mktemp("new"), project)
    coimport("init", "--publish", cwd=new, with_json=False)
    uploader = {".github/workflows/up.yml": "jobs: {up: {steps: [run: uv publish]}}"}
    old = write_files(tmp_path_factory.mktemp("old"), project | uploader)
    coimport("init", cwd=old, with_json=False)
    return {
        "building": new / ".github/workflows/coimport.yml",
        "weekly": new / ".github/workflows/coimport-weekly.yml",
        "reusable": old / ".github/workflows/coimport.yml",
    }


def test_one_gate_always_runs_after_every_other_check(written):
    for path in (REPOSITORY / ".github/workflows/matrix.yml", written["building"], written["reusable"]):
        jobs = load(path)["jobs"]
        assert jobs["gate"]["if"] == "always()"
        assert set(jobs["gate"]["needs"]) == set(jobs) - {"gate", "publish"}


def test_a_new_project_publishes_only_what_the_gate_passed(written):
    jobs = load(written["building"])["jobs"]
    download, upload = jobs["publish"]["steps"]
    assert jobs["publish"]["needs"] == "gate"
    assert jobs["publish"]["permissions"] == {"id-token": "write"}
    assert "always" not in jobs["publish"]["if"]
    assert download["with"] == {"name": "coimport-dist", "path": "dist"}
    assert upload["uses"].endswith("@dc37677b2e1c63e2034f94d8a5b11f265b73ba33")  # v1.14.2, which takes Metadata 2.5
    assert jobs["gate"]["steps"][-1]["with"]["name"] == "coimport-dist"
    assert "if" not in jobs["gate"]["steps"][-1]


def test_runner_images_are_named_by_version(written):
    assert [path for path in (*OWN, *written.values()) if "-latest" in path.read_text("utf-8")] == []


def test_nothing_is_built_under_git_bash(written):
    steps = list(load(ACTION)["runs"]["steps"])
    for path in (REPOSITORY / ".github/workflows/matrix.yml", *written.values()):
        for job in load(path)["jobs"].values():
            steps += job["steps"]
    building = [step for step in steps if re.search(r"nox -s matrix|coimport run|run\.py", step.get("run", ""))]
    on_windows = [step for step in building if step.get("if") != "runner.os != 'Windows'"]
    assert [step.get("shell") for step in on_windows] == ["pwsh"] * 5


def test_our_release_waits_for_every_check_and_stays_off_pypi():
    jobs = load(REPOSITORY / ".github/workflows/release.yml")["jobs"]
    assert (set(jobs["publish"]["needs"]), "if" in jobs["publish"]) == ({"tests", "matrix"}, False)
    assert jobs["publish"]["permissions"] == {"contents": "write"}
    assert jobs["publish"]["steps"][-1]["run"] == 'gh release upload "$TAG" release/artifacts/*'
    tests = load(REPOSITORY / jobs["tests"]["uses"])
    commands = {step.get("run") for job in tests["jobs"].values() for step in job["steps"]}
    assert commands >= {"nox -s tests", "nox -s tests -- -m slow", "nox -s recorders -- --check"}


def test_actionlint_finds_nothing(written):
    require("actionlint")
    done = subprocess.run(["actionlint", *OWN, *written.values()], cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_zizmor_finds_nothing(written):
    zizmor = shutil.which("zizmor", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    require(zizmor or "zizmor")
    command = [zizmor, "--offline", "--strict-collection", "--config", ".github/zizmor.yml", ".github"]
    command += written.values()
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
