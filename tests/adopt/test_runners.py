"""Real nox and tox, on a project whose only cell cannot run here."""

import subprocess
import sys

import pytest

from coimport.model.targets import Platform, host_target
from helpers.adopters import configured
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel

FOREIGN = "linux" if host_target().platform is Platform.MACOS else "macos"
BUILD = "cp312-manylinux_x86_64-gcc" if FOREIGN == "linux" else "cp312-macosx_arm64-clang"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    peer = make_wheel(tmp_path, "peer", {"peer.py": ""})
    configured(tmp_path, f'pythons = ["3.12"]\nplatforms = ["{FOREIGN}"]\npeers = ["{peer.name}"]')
    coimport("init", cwd=tmp_path, with_json=False)
    return tmp_path


def run(folder, *command):
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, encoding="utf-8")
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(("listing", "selecting"), [(["nox", "-l"], ["nox", "-s"]), (["tox", "list"], ["tox", "-e"])])
def test_each_build_is_listed_and_one_that_cannot_run_fails(project, listing, selecting):
    code, text = run(project, *listing)
    assert (code, "matrix " in text, BUILD in text) == (0, True, True), text
    code, text = run(project, *selecting, BUILD, "--", "--json", "result.json")
    assert code != 0
    assert '"verdict": "incomplete"' in (project / "result.json").read_text(), text


def test_a_wrong_config_fails_the_main_session_and_leaves_the_others(project):
    write_files(project, {"pyproject.toml": "[tool.coimport]\npyhtons = []"})
    assert run(project, "nox", "-l")[0] == 0
    code, text = run(project, "nox", "-s", "matrix")
    assert (code, "did you mean 'pythons'?" in text) == (1, True), text


def test_tox_leaves_a_projects_own_matrix_environment_alone(project):
    write_files(project, {"tox.ini": "[testenv:matrix]\ndescription = mine\n"})
    listed = run(project, "tox", "list")[1]
    assert ("-> mine" in listed, "\ncoimport " in listed) == (True, True), listed


def test_tox_adds_nothing_to_a_project_without_a_config(tmp_path):
    code, listed = run(write_files(tmp_path, {"tox.ini": "[tox]\n"}), "tox", "list")
    assert (code, "matrix" in listed) == (0, False)


def test_the_other_sessions_work_where_coimport_is_not_installed(tmp_path):
    configured(tmp_path, 'pythons = ["3.12"]')
    noxfile = "import nox\n\n@nox.session(python=False)\ndef mine(session): ...\n"
    write_files(tmp_path, {"noxfile.py": noxfile})
    coimport("init", cwd=tmp_path, with_json=False)
    without = "import sys, nox; sys.modules['coimport'] = None; nox.main()"
    done = subprocess.run([sys.executable, "-c", without, "-s", "mine"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "matrix " in run(tmp_path, "nox", "-l")[1]
