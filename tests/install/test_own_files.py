"""No command costs the user a file, or leaves an earlier pass standing."""

import json
import os
import sys

import pytest

from coimport import cli
from coimport.commands import scan
from coimport.support import cache, cache_upkeep
from helpers.tools import coimport, require_linux, write_files
from helpers.wheels import make_wheel


@pytest.fixture
def wheel(house):
    return make_wheel(house, "alpha", {"alpha.py": ""})


def test_pruning_leaves_the_users_files(wheel, tmp_path):
    names = [f"builds/{'a' * 40}/log", "environments/prod/notes", f"scan/{'b' * 40}.json", "bytecode/mine"]
    root = write_files(tmp_path / "cache", dict.fromkeys(names, "mine"))
    assert coimport("check", wheel).code == 0
    write_files(root, {"coimport-environments/later/notes": "mine"})
    assert coimport("cache", "prune", with_json=False).code == 0
    left = {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file() and path.stat().st_size}
    assert left == {*names, "coimport-environments/later/notes"}


def test_pruning_leaves_what_an_earlier_release_took_for_its_own(house, tmp_path):
    files = {f"builds/{cache.PART_MARK}": "", "builds/mine/log": "mine", "builds/poetry.lock": "mine"}
    root = write_files(tmp_path / "cache", files | {f"builds/0123/{cache.SEAL}": "{}", "builds/0123.lock": ""})
    assert cache_upkeep.prune(0) == 2
    assert {path.name for path in (root / "builds").iterdir()} == {cache.PART_MARK, "mine", "poetry.lock"}


@pytest.mark.parametrize("command", [["check"], ["scan"], ["plan"], ["run"], ["gate", "."], ["build"]])
def test_json_never_overwrites_another_file(command, wheel, tmp_path, capsys):
    (tmp_path / "other.json").write_text('{"schema": 1}')
    for path in (wheel, tmp_path / "other.json"):
        before = path.read_bytes()
        assert cli.run([*command, "--json", str(path)]) == 2
        assert (path.read_bytes(), "would overwrite" in capsys.readouterr().err) == (before, True)


def test_an_empty_file_and_an_earlier_result_are_replaced(wheel, tmp_path):
    for name in ("r.json", "r.md", "r.xml", "r.html"):
        (tmp_path / name).touch()
        command = ["scan", str(wheel), "--json"] if name == "r.json" else ["report", "r.json", "--out"]
        assert [cli.run([*command, name]) for _ in range(2)] == [0, 0]
    (tmp_path / "README.md").write_text("# Mine")
    assert (cli.run(["report", "r.json", "--out", "README.md"]), (tmp_path / "README.md").read_text()) == (2, "# Mine")


def test_json_can_go_to_standard_output(wheel):
    require_linux()
    assert '"verdict": "pass"' in coimport("scan", wheel, "--json", "/dev/stdout", with_json=False).text


@pytest.mark.parametrize("error", [KeyError("oops"), KeyboardInterrupt()])
def test_a_run_that_breaks_replaces_the_last_pass(error, wheel, tmp_path, monkeypatch, capsys):
    def broken(*_):
        raise error

    command = ["scan", str(wheel), "--json", "r.json"]
    assert cli.run(command) == 0
    monkeypatch.setattr(scan, "judge", broken)
    if isinstance(error, KeyError):
        assert cli.run(command) == 3
        assert "internal error: KeyError" in capsys.readouterr().err
    else:
        with pytest.raises(KeyboardInterrupt):
            cli.run(command)
    assert json.loads((tmp_path / "r.json").read_text())["verdict"] == "incomplete"


def test_the_hint_for_a_home_that_cannot_be_written_works(wheel, tmp_path, monkeypatch):
    require_linux()
    for name in ("COIMPORT_CACHE", "UV_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", os.devnull)  # which not even root can write under
    ran = coimport("check", wheel)
    assert (ran.code, "Set COIMPORT_CACHE" in ran.text) == (3, True), ran.text
    ran = coimport("check", "--verbose", wheel, env={"COIMPORT_CACHE": str(tmp_path / "elsewhere")})
    assert ran.code == 0, ran.text
    commands = [line for line in ran.text.splitlines() if line.startswith("$ ")]
    assert any("pip install" in line for line in commands)
    assert any(sys.executable not in line and "/bin/python" in line.split()[1] for line in commands)
