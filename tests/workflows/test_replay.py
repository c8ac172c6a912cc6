"""This repository's matrix workflow and the two that `init` writes, from plan to gate, on a tiny subject."""

import json
import re
import shutil
import tomllib

import pytest

from coimport.install.uv import run_uv
from coimport.plan.source import source_files
from coimport.support.files import file_sha256
from helpers.adopters import (
    commit_all,
    host_table,
    make_release_wheel,
    make_sdist,
    write_light_peer,
    write_tiny_subject,
)
from helpers.replay import Replay, make_image
from helpers.tools import REPOSITORY, coimport, require_linux, write_files

PYPROJECT = (REPOSITORY / "pyproject.toml").read_text("utf-8")
DEPENDENCIES = tomllib.loads(PYPROJECT)["project"]["dependencies"]
PUBLISHING = "github.event_name == 'release' && 'yes' || ''"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    require_linux("bash", "gcc", "clang")
    return make_image(tmp_path_factory.mktemp("image"), [*DEPENDENCIES, "build", "cibuildwheel", "nox"])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    assert run_uv("build", "--wheel", "--out-dir", folder, REPOSITORY).returncode == 0
    return next(folder.glob("*.whl")).as_uri()


def hashes(files):
    return {file.name: file_sha256(file) for file in files}


@pytest.mark.slow
def test_this_repository_releases_the_files_that_every_job_ran_from(tmp_path, image):
    repository = tmp_path / "repository"
    for file in source_files(REPOSITORY):
        (copy := repository / file.relative_to(REPOSITORY)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    without_config = re.sub(r"^\[+tool\.coimport\b.*?(?=^\[|\Z)", "", PYPROJECT, flags=re.MULTILINE | re.DOTALL)
    (repository / "pyproject.toml").write_text(without_config, "utf-8")
    write_tiny_subject(repository / "tiny", ["Private :: Do Not Upload"])
    table = host_table(repository, write_light_peer(repository / "peers"), ["gcc", "clang"])
    (repository / "coimport.toml").write_text(f'subjects = ["tiny"]\n{table}')
    commit_all(repository)

    replay = Replay(repository, ".github/workflows/matrix.yml", tmp_path / "github", image)
    builds = replay.plan_and_build()
    gate = replay.play("gate")
    assert not gate.failed, gate.log
    assert all(build in gate.summary.replace("\\", "") for build in builds)
    release = replay.artifacts / "coimport-release"
    published = {file.name: file_sha256(file) for file in (release / "artifacts").iterdir()}
    assert published == {file.name: file_sha256(file) for file in replay.artifacts.glob("coimport-inputs/coimport-*")}
    assert [cell["artifacts"] for cell in json.loads((release / "gate.json").read_text())["cells"]] == [published] * 2

    shutil.rmtree(replay.artifacts / f"coimport-build-{builds[1]}")
    gate = replay.play("gate")
    assert gate.failed
    assert re.search(r"^::error.*no results for", gate.log, re.MULTILINE), gate.log
    assert "incomplete" in gate.summary


def test_the_workflow_of_a_new_project(tmp_path, image, source):
    project = write_tiny_subject(tmp_path / "project")
    (project / "coimport.toml").write_text(host_table(project, write_light_peer(project / "peers")))
    coimport("init", cwd=project, with_json=False)
    commit_all(project)
    workflow = ".github/workflows/coimport.yml"
    unfinished = Replay(project, workflow, tmp_path / "before", image).play("plan")
    assert unfinished.failed
    assert "COIMPORT_REQUIREMENT: is empty. Run coimport init --source URL" in unfinished.log

    coimport("init", "--source", source, cwd=project, with_json=False)
    commit_all(project)
    replay = Replay(project, workflow, tmp_path / "github", image)
    replay.plan_and_build()
    gate = replay.play("gate", {PUBLISHING: ""})
    assert not gate.failed, gate.log
    assert sorted(file.name[-7:] for file in replay.artifacts.glob("coimport-dist/*")) == [".tar.gz", "_64.whl"]
    gate = replay.play("gate", {PUBLISHING: "yes"})
    assert gate.failed
    assert "its platform tag is linux_" in gate.log


def test_the_workflow_of_a_project_that_publishes_already(tmp_path, image, source):
    project = tmp_path / "project"
    publisher = "jobs:\n  upload:\n    needs: wheels\n    steps:\n      - run: twine upload dist/*\n"
    write_files(project, {".github/workflows/wheels.yml": publisher})
    (project / "coimport.toml").write_text(host_table(project, write_light_peer(project / "peers")))
    coimport("init", "--source", source, cwd=project, with_json=False)
    commit_all(project)
    replay = Replay(project, ".github/workflows/coimport.yml", tmp_path / "github", image, {"artifacts": "cibw-*"})
    built = [
        make_release_wheel(replay.artifacts / "cibw-linux"),
        make_release_wheel(replay.artifacts / "cibw-s390x", platform="manylinux2014_s390x"),
        make_sdist(replay.artifacts / "cibw-sdist"),
    ]
    builds = replay.plan_and_build("test")
    publishing = {"(github.event_name == 'release' || github.ref_type == 'tag') && 'yes' || ''": "yes"}
    gate = replay.play("gate", publishing)
    assert not gate.failed, gate.log
    assert hashes(replay.artifacts.glob("coimport-dist/*")) == hashes(built)

    for name in ("coimport-dist", f"coimport-test-{builds[0]}"):
        shutil.rmtree(replay.artifacts / name)
    assert replay.play("gate", publishing).failed
    assert not (replay.artifacts / "coimport-dist").exists()


@pytest.mark.slow
def test_running_a_failed_job_again_hides_no_crash(tmp_path, image, source):
    project, flag = tmp_path / "project", tmp_path / "bad-luck"
    write_files(project, {".github/workflows/wheels.yml": "jobs: {up: {steps: [run: uv publish]}}"})
    (project / "coimport.toml").write_text(host_table(project, write_light_peer(project / "peers")))
    coimport("init", "--source", source, cwd=project, with_json=False)
    commit_all(project)
    replay = Replay(project, ".github/workflows/coimport.yml", tmp_path / "github", image, {"artifacts": "cibw"})
    make_release_wheel(replay.artifacts / "cibw", code=f"import os\nif os.path.exists({str(flag)!r}): os.abort()")
    (leg,) = json.loads(replay.play("plan").outputs["matrix"])["include"]
    matrix = {f"matrix.{key}": value for key, value in leg.items()}
    flag.touch()
    assert replay.play("test", matrix).failed
    flag.unlink()
    again = replay.play("test", matrix)
    assert again.failed
    assert "in 1 of the 2 times" in again.summary
