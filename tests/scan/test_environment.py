import json
import shutil
import zipfile

import pytest

from coimport.model.targets import Platform
from coimport.rules import judge
from coimport.scan import environment
from coimport.scan.contents import merged
from coimport.scan.inventory import read_environment, read_wheels
from helpers.tools import write_files


@pytest.fixture
def site(tools, samples, tmp_path):
    return install(tools.wheel("a", {"a/__init__.py": "", "a/core.so": samples["linux"]}), tmp_path / "site päckages")


def install(wheel, site):
    with zipfile.ZipFile(wheel) as opened:
        opened.extractall(site)
    return site


def read(*sites):
    return read_environment(sites, Platform.LINUX)


def modules(*sites):
    inventory = read(*sites)
    assert not inventory.unreadable
    return [(binary.distribution, binary.module) for binary in inventory.binaries]


def test_the_second_read_opens_no_binary_and_neither_writes_to_the_environment(site, monkeypatch):
    before = {path: path.stat().st_mtime_ns for path in site.rglob("*")}
    first = read(site)
    monkeypatch.delattr(environment, "FileSource")
    second = read(site)
    assert second == first
    assert second.binaries[0].symbols == first.binaries[0].symbols
    assert second.binaries[0].platform is Platform.LINUX
    assert {path: path.stat().st_mtime_ns for path in site.rglob("*")} == before


def test_a_file_that_changed_is_read_again(site):
    assert modules(site) == [("a", "a.core")]
    (site / "a/core.so").write_bytes((site / "a/core.so").read_bytes()[:500])
    for _ in range(2):
        assert "cut short" in read(site).unreadable[0].message


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:99], lambda data: data.replace(b"core", b"bore")]
)
def test_a_damaged_cache_is_ignored(site, scan_cache, damage):
    expected = read(site)
    (file,) = scan_cache.glob("[0-9a-f]" * 40)
    file.write_bytes(damage(file.read_bytes()))
    assert read(site) == expected


def test_a_cache_that_cannot_be_made_is_done_without(site, monkeypatch):
    monkeypatch.setenv("COIMPORT_CACHE", str(site / "a/core.so/cache"))
    assert modules(site) == [("a", "a.core")]


def test_without_a_record(site):
    (site / "a-1.0.dist-info/RECORD").unlink()
    assert modules(site) == [("a", "a.core")]


def test_a_damaged_record_is_a_gap(site):
    (site / "a-1.0.dist-info/RECORD").write_bytes(b"a/__init__.py,,\na/co")
    assert "list of files" in read(site).unreadable[0].message


def test_a_listed_module_that_is_gone_is_a_gap(tools, samples, site):
    install(tools.wheel("b", {"b/core.abi3.so": samples["linux"]}), site)
    (site / "b/core.abi3.so").unlink()
    assert "missing" in read(site).unreadable[0].message


def test_egg_info_and_files_without_an_owner(samples, tmp_path):
    for path in ("legacy/core.so", "Stray/core.so"):
        (tmp_path / "site" / path).parent.mkdir(parents=True)
        (tmp_path / "site" / path).write_bytes(samples["linux"].read_bytes())
    info = tmp_path / "site/Old_One-2.0-py3.11.egg-info"
    info.mkdir()
    (info / "installed-files.txt").write_text("../legacy/core.so\nPKG-INFO\n")
    assert modules(tmp_path / "site") == [("old-one", "legacy.core"), ("stray", "Stray.core")]


@pytest.mark.parametrize("hook", [False, True])
def test_an_editable_install(tools, samples, tmp_path, hook):
    package = tmp_path / "my project/src/pkg"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "core.so").write_bytes(samples["linux"].read_bytes())
    files = {
        "pkg.pth": "import finder" if hook else str(package.parent),
        "pkg-1.0.dist-info/direct_url.json": json.dumps(
            {"url": package.parents[1].as_uri(), "dir_info": {"editable": True}}
        ),
    }
    site = install(tools.wheel("pkg", files), tmp_path / "site")
    assert modules(site) == [("pkg", "pkg.core")]
    assert read(site).binaries[0].location == str(package / "core.so")


def test_a_meson_python_editable_install(tools, samples, tmp_path):
    build = tmp_path / "my project/build/cp311"
    plan = {
        "targets": {str(build / "core.so"): {"destination": "{py_platlib}/pkg/sub/core.so"}},
        "python": {str(tmp_path / "my project/init.py"): {"destination": "{py_platlib}/pkg/__init__.py"}},
    }
    write_files(build, {"meson-info/intro-install_plan.json": json.dumps(plan), "../../init.py": ""})
    shutil.copy(samples["linux"], build)
    files = {
        "pkg-editable.pth": "import _pkg_editable_loader",
        "_pkg_editable_loader.py": f"def install(*_): ...\ninstall('pkg', {{'pkg'}}, {str(build)!r}, ['/bin/ninja'])",
        "pkg-1.0.dist-info/direct_url.json": json.dumps({"url": tmp_path.as_uri(), "dir_info": {"editable": True}}),
    }
    site = install(tools.wheel("pkg", files), tmp_path / "site")
    assert modules(site) == [("pkg", "pkg.sub.core")]
    assert read(site).binaries[0].location == str(build / "core.so")
    assert "pkg/__init__.py" in read(site).distributions[0].files
    shutil.rmtree(build)
    assert "build folder" in read(site).unreadable[0].message


@pytest.mark.parametrize("line", ["{}", "import site; site.addsitedir({!r})"])
@pytest.mark.parametrize("owner", ["linker", None])
def test_a_folder_that_a_pth_file_adds(tools, samples, site, tmp_path, line, owner):
    added = tmp_path / "dépôt"
    for folder in ("far", "build/lib/far"):
        (added / folder).mkdir(parents=True)
        shutil.copy(samples["linux"], added / folder)
    files = {"more.pth": f"# a comment\r\n{line.format(str(added))}\r\n"}
    install(tools.wheel(owner, files), site) if owner else write_files(site, files)
    assert modules(site) == [("a", "a.core"), (owner or "far", "far.core")]
    assert [each.location for each in read(site).binaries] == ["", str(added / "far/core.so")]


def test_a_wheel_that_puts_its_own_folder_on_the_path(tools, samples, tmp_path):
    wheel = tools.wheel("sdk", {"sdk.pth": "./sdk-1\n", "sdk-1/pkg/core.so": samples["linux"]})
    assert [each.module for each in read_wheels([wheel]).binaries] == ["pkg.core"]
    assert modules(install(wheel, tmp_path / "site")) == [("sdk", "pkg.core")]


def test_an_earlier_folder_hides_a_later_one(tools, samples, site, tmp_path):
    later = install(tools.wheel("a", {"a/old/core.so": samples["linux"]}, version="0.1"), tmp_path / "later")
    assert modules(site, later, tmp_path / "absent") == [("a", "a.core")]


@pytest.mark.parametrize(("code", "expected"), [("x = 1", []), ("x = 2", ["file-collision"])])
def test_a_wheel_is_compared_with_what_is_installed(tools, tmp_path, code, expected):
    site = install(tools.wheel("a", {"pkg/code.py": "x = 1"}), tmp_path / "site")
    both = merged([read(site), read_wheels([tools.wheel("b", {"pkg/code.py": code})])])
    assert [finding.rule for finding in judge(both)] == expected


def test_an_overwritten_binary_belongs_to_the_last_installer(tools, site):
    install(tools.wheel("b", {"a/core.so": tools.module("linux", "core")}), site)
    assert modules(site) == [("b", "a.core")]
    assert [(each.rule, each.severity) for each in judge(read(site))] == [("file-collision", "error")]
