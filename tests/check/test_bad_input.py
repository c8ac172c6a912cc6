"""Each gets a short message and exit 2 or 3, in under 2 GiB."""

import zipfile

import pytest

from helpers.native import TAGS, library, package
from helpers.tools import coimport
from helpers.wheels import make_wheel


def refused(command, *arguments, says, **options):
    ran = coimport(command, *arguments, memory=2**31, **options)
    assert ran.code in (2, 3), ran.text
    assert says in " ".join(ran.text.split())
    assert "Traceback" not in ran.text
    assert ran.result is None or ran.result["verdict"] == "incomplete"
    return ran


@pytest.mark.parametrize("command", ["check", "scan"])
@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "no packages were given"),
        (["missing.whl"], "no such file"),
        (["./missing"], "no such file"),
        (["empty"], "no wheel in"),
        (["scipy=>1"], "is not a requirement"),
        (["-r", "missing.txt"], "cannot read missing.txt"),
        (["packaging==0.0.0.404"], "no matching wheels"),
        (["packaging", "--python", "2.7"], "is not supported"),
        (["packaging", "--python", "/no/such/python"], "no Python at"),
        (["--env", "/no/such/python"], "no Python at"),
    ],
)
def test_bad_items(tmp_path, command, arguments, says):
    (tmp_path / "empty").mkdir()
    refused(command, *arguments, says=says, cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--python", "3.99"], "Python 3.99 is not on this machine"),
        (["--platform", "macos"], "cannot run macos"),
        (["--repeat", "0"], "above zero"),
        (["--import", "not a name"], "not a module's name"),
        (["--exercise", "alpha"], "MODULE=FILE"),
        (["--exercise", "alpha=missing.py"], "cannot read missing.py"),
        (["--exercise", "alpha=broken.py"], "line 1"),
        (["--preload", "broken.py"], "not an ELF"),
        (["--unload", "nothing"], "no library nothing"),
    ],
)
def test_bad_options(tmp_path, arguments, says):
    (tmp_path / "broken.py").write_text("def")
    refused("check", package(tmp_path, "alpha"), *arguments, says=says, cwd=tmp_path)


def test_a_wheel_for_another_platform(tmp_path):
    wheel = make_wheel(tmp_path, "alpha", {"alpha/__init__.py": ""}, tag=TAGS["windows"])
    assert refused("check", wheel, says="was not built for Python").code == 2


@pytest.mark.parametrize("command", ["check", "scan"])
def test_a_wheel_cut_short(tmp_path, command):
    wheel = package(tmp_path, "alpha")
    wheel.write_bytes(wheel.read_bytes()[:-40])
    refused(command, wheel, says=wheel.name)


@pytest.mark.parametrize("command", ["check", "scan"])
def test_a_binary_cut_short(tmp_path, command):
    whole = library(tmp_path, "core", "API void run() {}")
    whole.write_bytes(whole.read_bytes()[:1500])
    refused(command, package(tmp_path, "alpha", "", [whole]), says="core.so")


@pytest.mark.parametrize("command", ["check", "scan"])
def test_a_member_that_points_outside_the_wheel(tmp_path, command):
    wheel = package(tmp_path, "alpha")
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("../outside.py", "")
    refused(command, wheel, says="outside")


def test_a_wheel_with_nothing_to_import_is_not_a_pass(tmp_path):
    assert refused("check", make_wheel(tmp_path, "alpha", {"data.txt": ""}), says="no module to import").code == 3


def test_an_index_that_cannot_be_reached(tmp_path, closed_port):
    env = {"PIP_INDEX_URL": f"http://user:secret@127.0.0.1:{closed_port}/simple", "PIP_RETRIES": "0"}
    ran = refused("check", "packaging", says="cannot be reached", env=env)
    assert ran.code == 3
    assert "secret" not in ran.text


def test_a_result_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    for path, says in ((tmp_path / "file" / "result.json", "cannot write"), ("/dev/full", "No space left")):
        refused("check", package(tmp_path, "alpha"), "--json", path, says=says, with_json=False)


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    refused("check", package(tmp_path, "alpha"), says="file", env={"XDG_CACHE_HOME": str(tmp_path / "file")})
