"""The index is asked with the settings and the logins that uv would use."""

import hashlib
import subprocess

import pytest
from uv import find_uv_bin

from coimport.errors import IncompleteError, UsageError
from coimport.install.index import parse_page
from coimport.install.index_settings import read_index_settings
from coimport.install.releases import download, release_files, releases_of
from coimport.install.resolve import resolve
from coimport.model.targets import host_target
from helpers.tools import write_files
from helpers.wheels import make_wheel


def publish(root, *versions):
    links = ""
    for version in versions:
        wheel = make_wheel(root / "alpha", "alpha", {}, version)
        links += f'<a href="{wheel.name}#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}">a</a>'
    (root / "alpha" / "index.html").write_text(links)
    return root.as_uri()


def listed():
    return [str(version) for version in releases_of("alpha", host_target())]


@pytest.fixture
def private(house, tmp_path, monkeypatch, server):
    """The URL, without its login, of an index that has alpha 1 and 2."""
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("UV_CREDENTIALS_DIR", str(tmp_path / "logins"))
    publish(tmp_path / "served", "1", "2")
    return server.replace("me:hunter2@", "")


def test_a_release_is_listed_and_downloaded_with_the_login_in_the_url(private, server, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", server)
    (file,) = release_files("Alpha")
    assert file.name == "alpha-2-py3-none-any.whl"
    assert hashlib.sha256(download(file, tmp_path / "to").read_bytes()).hexdigest() == file.sha256


def test_a_download_with_another_hash_is_not_kept(private, server, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", server)
    (file,) = release_files("alpha==1")
    (tmp_path / "served" / "alpha" / file.name).write_text("other")
    with pytest.raises(IncompleteError, match="does not have the hash"):
        download(file, tmp_path / "to")
    assert not list((tmp_path / "to").iterdir())


@pytest.mark.parametrize(("wanted", "said"), [("beta", "no package named beta"), ("alpha==3", "no release alpha==3")])
def test_what_does_not_exist_is_a_short_error(wanted, said, private, server, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", server)
    with pytest.raises(UsageError, match=said):
        release_files(wanted)


def test_a_named_index_takes_its_login_from_variables(private, tmp_path, monkeypatch):
    write_files(tmp_path, {"uv.toml": f'[[index]]\nname = "our-own"\nurl = "{private}"\ndefault = true'})
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "hunter2")
    assert listed() == ["1", "2"]


def test_a_login_comes_from_netrc(private, tmp_path, monkeypatch):
    write_files(tmp_path, {"netrc": "machine 127.0.0.1 login me password hunter2"})
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", private)
    assert listed() == ["1", "2"]


def test_a_login_comes_from_uvs_own_store(private, monkeypatch):
    subprocess.run([find_uv_bin(), "auth", "login", private, "--username=me", "--password=hunter2"], check=True)
    monkeypatch.setenv("UV_DEFAULT_INDEX", private)
    assert listed() == ["1", "2"]


def test_a_refused_login_is_no_empty_list(private, server, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", server.replace("hunter2", "hunter3"))
    with pytest.raises(IncompleteError, match="cannot be reached") as raised:
        listed()
    assert "401" in raised.value.output
    assert "hunter3" not in raised.value.output


@pytest.mark.parametrize(("strategy", "expected"), [("first-index", ["1"]), ("unsafe-best-match", ["1", "2"])])
def test_several_indexes_are_asked_as_uv_asks_them(strategy, expected, private, tmp_path, monkeypatch):
    user_settings = f'index-strategy = "{strategy}"\n[pip]\nindex-url = "{publish(tmp_path / "public", "2")}"'
    write_files(tmp_path, {"config/uv/uv.toml": user_settings})
    for name in ("XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "config"))
    monkeypatch.setenv("UV_INDEX", publish(tmp_path / "ours", "1"))
    assert listed() == expected
    assert resolve(["alpha"], host_target()) == (f"alpha=={expected[-1]}",)


@pytest.mark.parametrize("page", ["[]", '{"files": [1]}', '{"files": [{"url": "alpha-1.tar.gz", "hashes": 1}]}', "{"])
def test_a_malformed_page_is_a_short_error(page):
    with pytest.raises(IncompleteError, match="page for it is malformed"):
        parse_page(page, "file:///simple/alpha/", "alpha", is_json=True)


@pytest.mark.parametrize("setting", ['index = "a"', "[[index]]\nname = 'a'", "pip = 1"])
def test_a_malformed_uv_setting_is_a_short_error(setting, house, tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"uv.toml": setting}))
    monkeypatch.delenv("PIP_NO_INDEX")
    with pytest.raises(UsageError, match="settings for indexes are malformed"):
        read_index_settings()
