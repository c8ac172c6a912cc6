import pytest

from coimport.errors import NoWheelError, UsageError
from coimport.install.environments import provide_environment
from coimport.install.interpreters import (
    cannot_run,
    find_interpreter,
    inspect_environment,
    local_interpreter,
    target_for,
)
from coimport.install.releases import releases_of
from coimport.install.resolve import resolve
from coimport.model.targets import Platform, Target, host_target
from helpers.tools import require_linux, write_files
from helpers.wheels import make_wheel

TAGS = {
    "cp313-cp313-manylinux_2_17_x86_64": Target(Platform.LINUX, "x86_64", "3.13"),
    "cp313-cp313-musllinux_1_2_x86_64": Target(Platform.LINUX, "x86_64", "3.13", "musl"),
    "cp313-cp313-musllinux_1_2_aarch64": Target(Platform.LINUX, "aarch64", "3.13", "musl"),
    "cp313-cp313-win32": Target(Platform.WINDOWS, "x86", "3.13"),
    "cp313-cp313-win_amd64": Target(Platform.WINDOWS, "x86_64", "3.13"),
    "cp313-cp313-macosx_11_0_universal2": Target(Platform.MACOS, "universal2", "3.13"),
}


def listed(*arguments):
    return [str(version) for version in releases_of(*arguments)]


def test_each_target_gets_the_wheel_with_its_tag(house):
    for number, tag in enumerate(TAGS):
        make_wheel(house, "alpha", {}, f"1.{number}", tag)
    for number, target in enumerate(TAGS.values()):
        assert resolve(["alpha"], target) == (f"alpha==1.{number}",)
        assert listed("alpha", target) == [f"1.{number}"]


def test_a_free_threaded_python_gets_its_own_wheels(tmp_path):
    require_linux()
    interpreter = find_interpreter(Platform.LINUX, "3.13t")
    arch = interpreter.target.arch
    for version, tag in (("1", f"cp313t-linux_{arch}"), ("2", f"cp313-linux_{arch}"), ("3", "cp313t-win_amd64")):
        make_wheel(tmp_path, "alpha", {"alpha.py": f"v = {version}"}, version, f"cp313-{tag}")
    wanted = ["--no-index", f"--find-links {tmp_path.as_uri()}", "alpha"]
    environment = provide_environment(interpreter, wanted)
    assert (environment.site_dirs[0] / "alpha.py").read_text() == "v = 1"
    assert inspect_environment(str(environment.python)).interpreter.target == interpreter.target
    assert resolve(wanted, target_for(Platform.WINDOWS, "3.13t")) == ("alpha==3",)
    with pytest.raises(NoWheelError):
        resolve(wanted, target_for(Platform.WINDOWS, "3.13"))
    with pytest.raises(UsageError, match=r"no Python 3\.12t"):
        target_for(Platform.LINUX, "3.12t")


def test_a_free_threaded_python_does_not_hide_the_usual_one_on_the_path(tmp_path, monkeypatch):
    require_linux()
    free_threaded, usual = (find_interpreter(Platform.LINUX, version) for version in ("3.14t", "3.14"))
    monkeypatch.setenv("PATH", f"{free_threaded.executable.parent}:{usual.executable.parent}")
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    inspect_environment.cache_clear()
    assert local_interpreter.__wrapped__(usual.target).target == usual.target


def test_musl_cannot_run_on_glibc():
    require_linux()
    assert cannot_run(host_target()) is None
    assert "with musl" in cannot_run(target_for(Platform.LINUX, None, libc="musl")).message


def test_the_projects_uv_version_is_ignored_and_its_index_is_not(house, tmp_path, monkeypatch):
    monkeypatch.delenv("PIP_FIND_LINKS")
    make_wheel(house, "alpha", {})
    settings = '[tool.uv]\nrequired-version = "<0.1"\nfind-links = ["../wheel house"]\n'
    project = write_files(tmp_path / "project", {"pyproject.toml": settings, "inner/file": ""})
    monkeypatch.chdir(project / "inner")
    assert resolve(["alpha"], host_target()) == ("alpha==1.0",)
    assert listed("alpha", host_target()) == ["1.0"]


def test_releases_are_those_that_pip_would_take(house, tmp_path, monkeypatch, server):
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", server)
    folder = tmp_path / "served" / "alpha"
    marks = {"1.0": "", "1.1": "data-yanked", "1.2": 'data-requires-python="&gt;=4"', "1.10": "", "2.0rc1": ""}
    links = [f'<a href="{make_wheel(folder, "alpha", {}, each).name}" {mark}>a</a>' for each, mark in marks.items()]
    (folder / "index.html").write_text("".join(links) + '<a href="alpha-1.3.tar.gz">a</a>')
    make_wheel(house, "alpha", {}, "1.9")
    here = host_target()
    assert listed("Alpha[extra]", here) == ["1.0", "1.9", "1.10"]
    assert listed("alpha>1.0,<1.10", here) == ["1.9"]
    assert listed("alpha>=1.10rc1", here) == ["1.10", "2.0rc1"]
    assert listed("alpha==1.1", here) == ["1.1"]
    assert listed("alpha>5", here) == listed("beta", here) == []
