import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from helpers.tools import REPOSITORY, require

GATED = [REPOSITORY / ".github/workflows/matrix.yml", REPOSITORY / "matrix/coimport/adopt/workflow.yml"]
WORKFLOWS = sorted({*GATED, *REPOSITORY.glob(".github/workflows/*.yml")})


def load(path):
    return yaml.safe_load(path.read_text("utf-8"))


@pytest.mark.parametrize("path", GATED, ids=lambda path: path.name)
def test_one_gate_always_runs_after_every_other_check(path):
    workflow = load(path)
    gate = workflow["jobs"]["gate"]
    assert gate["if"] == "always()"
    assert set(gate["needs"]) == set(workflow["jobs"]) - {"gate", "publish"}
    assert "schedule" in workflow[True]  # YAML reads the key `on` as true


@pytest.mark.parametrize(
    ("path", "needs", "folder"),
    [(GATED[1], "gate", "wheels"), (REPOSITORY / ".github/workflows/release.yml", "matrix", "artifacts")],
)
def test_publishing_only_downloads_what_the_gate_passed(path, needs, folder):
    publish = load(path)["jobs"]["publish"]
    download, upload = publish["steps"]
    assert (publish["needs"], publish["permissions"]) == (needs, {"id-token": "write"})
    assert "always" not in publish.get("if", "")
    assert download["with"]["name"] == "coimport-release"
    assert upload["with"] == {"packages-dir": f"{download['with']['path']}/{folder}"}


def test_actionlint_finds_nothing():
    require("actionlint")
    done = subprocess.run(["actionlint", *WORKFLOWS], cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_zizmor_finds_nothing():
    zizmor = shutil.which("zizmor", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    require(zizmor or "zizmor")
    command = [zizmor, "--offline", "--strict-collection", "--config", ".github/zizmor.yml", ".github", GATED[1]]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
