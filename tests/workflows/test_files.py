import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from helpers.tools import REPOSITORY, require

TEMPLATES = [REPOSITORY / "matrix/coimport/adopt" / name for name in ("workflow.yml", "reusable_workflow.yml")]
GATED = [REPOSITORY / ".github/workflows/matrix.yml", *TEMPLATES]
WORKFLOWS = sorted({*GATED, *REPOSITORY.glob(".github/workflows/*.yml")})


def load(path):
    return yaml.safe_load(path.read_text("utf-8"))


@pytest.mark.parametrize("path", GATED, ids=lambda path: path.name)
def test_one_gate_always_runs_after_every_other_check(path):
    workflow = load(path)
    gate = workflow["jobs"]["gate"]
    assert gate["if"] == "always()"
    assert set(gate["needs"]) == set(workflow["jobs"]) - {"gate", "publish"}
    assert "schedule" in workflow[True] or list(workflow[True]) == ["workflow_call"]  # YAML reads the key `on` as true


def test_a_new_project_publishes_only_what_the_gate_passed():
    jobs = load(GATED[1])["jobs"]
    download, _ = jobs["publish"]["steps"]
    assert (jobs["publish"]["needs"], jobs["publish"]["permissions"]) == ("gate", {"id-token": "write"})
    assert "always" not in jobs["publish"]["if"]
    assert download["with"] == {"name": "coimport-dist", "path": "dist"}
    assert (jobs["gate"]["steps"][-1]["with"]["name"], "if" in jobs["gate"]["steps"][-1]) == ("coimport-dist", False)


def test_our_release_waits_for_every_check_and_stays_off_pypi():
    jobs = load(REPOSITORY / ".github/workflows/release.yml")["jobs"]
    assert (set(jobs["publish"]["needs"]), "if" in jobs["publish"]) == ({"tests", "matrix"}, False)
    assert jobs["publish"]["permissions"] == {"contents": "write"}
    assert jobs["publish"]["steps"][-1]["run"] == 'gh release upload "$TAG" release/artifacts/*'
    tests = load(REPOSITORY / jobs["tests"]["uses"])
    commands = {step.get("run") for job in tests["jobs"].values() for step in job["steps"]}
    assert commands >= {"nox -s tests", "nox -s tests -- -m slow", "nox -s recorders -- --check"}


def test_actionlint_finds_nothing():
    require("actionlint")
    done = subprocess.run(["actionlint", *WORKFLOWS], cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_zizmor_finds_nothing():
    zizmor = shutil.which("zizmor", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    require(zizmor or "zizmor")
    command = [zizmor, "--offline", "--strict-collection", "--config", ".github/zizmor.yml", ".github", *TEMPLATES]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
