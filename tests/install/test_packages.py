"""What `check` installs, and what it says of the rest."""

import os
import shlex

import pytest

from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.model.targets import host_target
from helpers.tools import coimport, require_linux
from helpers.wheels import make_wheel

BROKEN = {"alpha.py": "raise ValueError('broken')"}


def environment_of(*requirements):
    return provide_environment(find_interpreter(host_target().platform, None), requirements)


@pytest.mark.parametrize("source", ["pip", "uv.toml", "server", "url"])
def test_a_wheel_replaced_under_the_same_version(source, house, tmp_path, monkeypatch, server):
    folder = house if source == "pip" else tmp_path / "served"
    if source != "pip":
        monkeypatch.delenv("PIP_FIND_LINKS")
        monkeypatch.delenv("PIP_NO_INDEX")
        place = "served" if source == "uv.toml" else f"{server}/"
        (tmp_path / "uv.toml").write_text(f'index-url = "{server}/"\nfind-links = ["{place}"]')
    for number, text in enumerate(("old = 1", "new = 2")):
        wheel = make_wheel(folder, "alpha", {"alpha.py": text})
        moment = 10**9 + (number if source in ("server", "url") else 0)  # on disk, as `cp -p` can leave it
        os.utime(wheel, (moment, moment))
        environment = environment_of(f"alpha @ {server}/{wheel.name}" if source == "url" else "alpha")
        assert (environment.site_dirs[0] / "alpha.py").read_text() == text


def test_the_wheels_of_a_folder_that_do_not_fit_are_named(house):
    require_linux()
    arch = host_target().arch
    tags = ["py3-none-win_amd64", f"py3-none-musllinux_1_2_{arch}", "cp37-cp37m-any", "py3-none-macosx_11_0_arm64"]
    others = [make_wheel(house, "alpha", BROKEN, tag=tag) for tag in tags]
    make_wheel(house, "alpha", {"alpha.py": ""}, tag=f"py3-none-linux_{arch}")
    ran = coimport("check", house)
    assert ran.code == 0, ran.text
    assert all(wheel.name in " ".join(ran.result["not_tried"]) for wheel in others)
    ran = coimport("check", others[1])
    assert (ran.code, ran.result["findings"], "needs a musl system" in ran.text) == (2, [], True)


def test_reproduce_has_pins_and_no_environment(house, tmp_path):
    make_wheel(house, "alpha", BROKEN, "1.5")
    (tmp_path / "all.txt").write_text("Alpha>=1")
    for arguments in (["--env", environment_of("alpha").python, "alpha"], ["-r", "all.txt"]):
        words = shlex.split(coimport("check", *arguments).first["reproduce"])
        assert words[:5] == ["coimport", "check", "alpha==1.5", "--python", host_target().python]


@pytest.mark.parametrize("how", ["argument", "file", "index", "missing", "invalid"])
def test_a_password_is_never_shown_or_kept(how, house, tmp_path, monkeypatch, server):
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", f"{server}/")
    url = f"{server}/alpha/{make_wheel(tmp_path / 'served/alpha', 'alpha', BROKEN).name}"
    (tmp_path / "in.txt").write_text(f"--index-url {server}/\nalpha" if how == "index" else f"alpha @ {url}")
    given = {"argument": [f"alpha @ {url}"], "missing": [f"alpha @ {url.replace('1.0', '2.0')}"], "invalid": [url]}
    ran = coimport("check", "--verbose", *given.get(how, ["-r", "in.txt"]))
    assert ran.code == {"missing": 3, "invalid": 2}.get(how, 1), ran.text
    assert "hunter2" not in ran.text + str(ran.result)
    kept = [path for path in tmp_path.glob("*cache/**/*") if path.is_file() and not path.is_symlink()]
    assert [path for path in kept if b"hunter2" in path.read_bytes()] == []
    assert ran.code > 1 or kept


def test_local_wheels_are_checked_offline_with_empty_caches(house, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("UV_OFFLINE", "1")
    beta = make_wheel(house, "beta", {"beta.py": ""})
    assert coimport("check", make_wheel(house, "alpha", {"alpha.py": ""}), beta).code == 0
    assert coimport("check", make_wheel(house, "alpha", {"alpha.py": "raise ValueError"}), beta).code == 1
