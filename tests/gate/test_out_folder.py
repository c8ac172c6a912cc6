"""`coimport run` removes its own stale files, and never one of the user's."""

import pytest

from helpers.adopters import commit_all, git, make_release_wheel, make_sdist, offline_index
from helpers.tools import coimport, write_files


@pytest.fixture
def run(tmp_path, tmp_path_factory):
    """The wheel is only scanned, which is quick."""
    make_release_wheel(tmp_path / "dist", platform="manylinux2014_s390x")
    index = offline_index(tmp_path_factory.mktemp("index"))
    return lambda *more: coimport("run", "--wheels", "dist", *more, cwd=tmp_path, env=index)


@pytest.mark.parametrize(
    "name",
    [
        "plan.json",
        "report.html",
        "evidence/cp311-manylinux_s390x-gcc.json",
        "wheels/demo-1.0-cp311-cp311-manylinux2014_s390x.whl",
        "artifacts/demo-1.0.tar.gz",
    ],
)
def test_a_file_in_the_way_stops_the_run_and_stays(run, tmp_path, name):
    make_release_wheel(tmp_path / "dist", "cp311-cp311", "manylinux2014_s390x")
    make_sdist(tmp_path / "dist")
    write_files(tmp_path, {name: '{"mine": true}'})
    ran = run("--out", ".")
    assert (ran.code, "coimport did not write it" in ran.text) == (2, True), ran.text
    assert (tmp_path / name).read_text() == '{"mine": true}'


def test_only_our_own_stale_files_go(run, tmp_path):
    theirs = {"evidence/cp311-timings.json": "[1]", "artifacts/notes.txt": "mine", "wheels/old.whl": "mine"}
    write_files(tmp_path, theirs)
    own_copy = make_sdist(tmp_path / "artifacts", "kept")
    assert run("--out", ".", "--artifact", own_copy, "--artifact", make_sdist(tmp_path / "more", "stale")).code == 0
    assert run("--out", ".").code == 0
    assert {name: (tmp_path / name).read_text() for name in theirs} == theirs
    assert sorted(file.name for file in tmp_path.glob("artifacts/*")) == [own_copy.name, "notes.txt"]
    assert not (tmp_path / ".gitignore").exists()


def test_a_second_run_leaves_a_folder_that_passes_and_that_git_ignores(run, tmp_path):
    commit_all(tmp_path)
    run("--artifact", make_sdist(tmp_path / "more", "stale"))
    (saved,) = tmp_path.glob("coimport-out/evidence/*")
    saved.write_bytes(saved.read_bytes()[:200])
    assert (run().code, coimport("gate", "coimport-out", cwd=tmp_path).code) == (0, 0)
    assert "coimport-out" not in git(tmp_path, "status", "--porcelain")


def test_the_wheels_to_test_may_not_lie_where_the_results_go(tmp_path):
    wheel = make_release_wheel(tmp_path / "wheels")
    assert (coimport("run", "--wheels", "wheels", "--out", ".", cwd=tmp_path).code, wheel.exists()) == (2, True)
