"""A failure that one run saw still blocks after a second run that did not see it."""

import shutil

import pytest

from helpers.adopters import make_release_wheel, offline_index
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel

CONFIG = 'peers = ["light"]\nendings = []\n'


def make_flaky_wheel(folder, flag, comment=""):
    """It aborts beside the peer, as long as the flag exists."""
    code = f"import os, sys\nif 'light' in sys.modules and os.path.exists({str(flag)!r}): os.abort() # {comment}"
    return make_release_wheel(folder / "dist", code=code)


def run(folder):
    return coimport("run", "--wheels", "dist", cwd=folder, env=offline_index(folder / "index"))


def gate(folder):
    return coimport("gate", "coimport-out", cwd=folder)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder, flag = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("flag") / "bad-luck"
    make_wheel(folder / "index", "light", {"light/__init__.py": ""})
    make_flaky_wheel(write_files(folder, {"coimport.toml": CONFIG}), flag)
    flag.touch()
    ran = run(folder)
    assert ran.code == 1, ran.text
    flag.unlink()
    return folder, flag, ran.first


@pytest.fixture
def folder(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "copy")


def test_the_crash_still_blocks_with_its_rate_over_both_runs(folder, first_run):
    shutil.rmtree(folder / "coimport-out/evidence")  # as a run that was interrupted leaves it
    ran = run(folder)
    assert ran.code == 1, ran.text
    assert ran.first["message"] == first_run[2]["message"]
    assert ran.first["observations"][-1]["detail"] == "in 1 of the 2 times that it was run"
    assert ran.first["observations"][-1]["rate"].endswith("runs in all")
    assert list(folder.glob("coimport-out/wheels/*")) == []
    assert gate(folder).first["rule"] == first_run[2]["rule"]


def test_a_waiver_lets_it_through(folder, first_run):
    waiver = f'[[waivers]]\nrule = "{first_run[2]["rule"]}"\nculprit = "*"\nreason = "known"'
    ran = run(write_files(folder, {"coimport.toml": CONFIG + waiver}))
    assert [finding["waived"] for finding in ran.result["findings"] if finding["waived"]] == ["known"]
    gated = gate(folder)
    assert gated.code == 0, gated.text


@pytest.mark.parametrize("changed", ["wheel", "config", "peer"])
def test_it_goes_when_what_was_tested_changes(folder, first_run, changed):
    if changed == "wheel":
        make_flaky_wheel(folder, first_run[1], "rebuilt")
    elif changed == "config":
        write_files(folder, {"coimport.toml": f"{CONFIG}timeout = 100"})
    else:
        make_wheel(folder / "index", "light", {"light/__init__.py": ""}, "2.0")
    ran = run(folder)
    assert ran.code == 0, ran.text
