"""The jobs that test wheels which exist already."""

from coimport.model.config import Config
from coimport.model.plans import ReleaseFile
from coimport.plan.jobs import job_matrix, select
from coimport.plan.wheel_cells import wheel_cells

RUNNABLE = ("manylinux2014_x86_64", "manylinux2014_aarch64", "win_amd64", "win32", "macosx_11_0_arm64")
SCANNED = ("musllinux_1_2_x86_64", "manylinux2014_s390x")
WITH_TESTS = Config(test_command="pytest")


def cells_for(platforms, minors=range(8, 15)):
    names = [f"a-1-cp3{minor}-cp3{minor}-{platform}.whl" for platform in platforms for minor in minors]
    return wheel_cells([ReleaseFile(name, "", "a") for name in names])


def jobs_by_name(cells, config=None):
    return {job["build"]: job for job in job_matrix(cells, config or Config())["include"]}


def test_each_kind_of_runner_gets_one_job():
    jobs = jobs_by_name(cells_for(RUNNABLE + SCANNED))
    assert {name: job["os"] for name, job in jobs.items()} == {
        "linux-aarch64": "ubuntu-24.04-arm",
        "linux-x86_64": "ubuntu-24.04",
        "macos-arm64": "macos-15",
        "windows-x86_64": "windows-2025",
    }
    assert jobs["windows-x86_64"]["pythons"].split() == ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
    assert jobs["windows-x86_64"]["python-arch"] == "x86"


def test_only_a_long_job_is_split_and_each_cell_stays_in_one():
    cells = cells_for(RUNNABLE + SCANNED)
    jobs = jobs_by_name(cells, WITH_TESTS)
    assert list(jobs) == [
        "linux-aarch64",
        "linux-x86_64",
        "macos-arm64",
        "windows-x86_64-part1",
        "windows-x86_64-part2",
    ]
    taken = [cell.id for name in jobs for cell in select(cells, [name], WITH_TESTS)]
    assert sorted(taken) == sorted(cell.id for cell in cells)


def test_scans_go_to_a_job_that_exists_anyway():
    cells = cells_for(["win_amd64", "manylinux2014_s390x"], [12])
    assert list(jobs_by_name(cells)) == ["windows-x86_64"]
    assert select(cells, ["windows-x86_64"], Config()) == cells
    assert [cell.id for cell in select(cells, ["*win*"], Config())] == ["cp312-win_amd64-msvc"]


def test_windows_on_arm_does_not_take_the_wheels_that_it_has_no_python_for():
    jobs = jobs_by_name(cells_for(["win_arm64"], [10, 11]))
    assert {name: job["pythons"] for name, job in jobs.items()} == {"windows-arm64": "3.11", "scans": ""}
