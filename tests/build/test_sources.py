"""A build sees the sources as they are now, and nothing that an earlier one left."""

import os
import shutil
import subprocess
import zipfile

import pytest

from coimport.build.sources import read_sources
from coimport.build.staging import stage
from coimport.errors import BuildError
from coimport.isolation.subjects import build_subject
from coimport.model.config import Isolation
from coimport.model.targets import RELEASE_TOOLCHAIN, Build, host_target
from helpers.projects import builds_in, make_project, write_files
from helpers.tools import require, require_linux

SETUP = """
from setuptools import Extension, setup
import helper

plain = Extension("pkg.plain", ["plain.c"], define_macros=helper.MACROS, extra_objects=[helper.LIBRARY])
setup(packages=["pkg"], ext_modules=[plain])
"""
HELPER = """
import os
MACROS = [("WORD", '"%s"' % os.environ["SOME_WORD"])]
LIBRARY = os.environ["SOME_LIBRARY"]
"""
SOURCE = '#include "../near/near.h"\nextern const char far[];\nconst char *texts[] = {NEAR WORD, far};'


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    require("git")
    files = {"project/a.c": "a", "project/.gitignore": "*.h", "project/build/rules.cmake": "", "docs/page.md": ""}
    top = write_files(tmp_path / "top", files | {"project/setup.py": ""})
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"], ["tag", "v1.2"]):
        git(top, *command)
    return top


def test_no_change_is_missed_and_what_did_not_change_is_not_compiled_again(tmp_path, build):
    require("ccache", "ar")
    files = {"setup.py": f"import sys; sys.path.insert(0, '.'){SETUP}", "helper.py": HELPER, "plain.c": SOURCE}
    project = make_project(tmp_path / "project", files, backend="setuptools", requires=())
    variables = {"SOME_LIBRARY": str(tmp_path / "libfar.a"), "CCACHE_DIR": str(tmp_path / "ccache")}

    def built(near, word, far, project=project):
        write_files(tmp_path, {"near/near.h": f'#define NEAR "{near}"', "far.c": f'const char far[] = "{far}";'})
        subprocess.run("gcc -fPIC -c far.c && ar rc libfar.a far.o", shell=True, cwd=tmp_path, check=True)
        ran = build(project, env=variables | {"SOME_WORD": word})
        assert (ran.code, builds_in(ran)) == (0, 1), ran.text
        wheel = zipfile.ZipFile(next(ran.out.iterdir()))
        data = wheel.read(next(name for name in wheel.namelist() if name.endswith(".so")))
        assert f"{near}{word}".encode() in data and far.encode() in data
        return ran.result["wheels"][0]["sha256"]

    def hits():
        shown = subprocess.check_output(["ccache", "-d", tmp_path / "ccache", "--print-stats"], text=True)
        return int(dict(line.split() for line in shown.splitlines())["preprocessed_cache_hit"])

    first = built("near-1", "word-1", "far-1")
    assert built("near-1", "word-1", "far-1") == first
    assert hits() == 1
    built("near-1", "word-1", "far-2", shutil.copytree(project, tmp_path / "another checkout"))
    assert hits() == 2
    built("near-1", "word-2", "far-2")
    built("near-2", "word-2", "far-2")


def test_a_wheel_is_built_once_in_a_run_and_every_log_is_whole(tmp_path):
    require_linux("g++")
    setup = f"""
        import os, setuptools, sys
        if "bdist_wheel" in sys.argv:
            print("the first line", "filler\\n" * 50_000)
            open({str(tmp_path / "builds")!r}, "a").write("x")
        setuptools.setup(packages=["pkg"])
        assert "bdist_wheel" not in sys.argv or not os.path.exists("broken")
    """
    options = {"builder": "host", "isolation": Isolation()}
    build = Build(host_target(), RELEASE_TOOLCHAIN[host_target().platform])
    good = make_project(tmp_path / "good", {"setup.py": setup}, backend="setuptools", requires=())
    assert ["the first line" in build_subject(good, build, **options).log for _ in range(2)] == [True, True]
    assert (tmp_path / "builds").read_text() == "x"
    bad = make_project(tmp_path / "bad", {"setup.py": setup, "broken": ""}, backend="setuptools", requires=())
    with pytest.raises(BuildError) as raised:
        build_subject(bad, build, **options)
    assert "the first line" in raised.value.log and "the first line" not in raised.value.output


def test_the_copy_has_ignored_and_linked_files_and_no_by_products(repository, tmp_path):
    project = write_files(
        repository / "project", {"ignored.h": "", ".nox/a/pyvenv.cfg": "", "pkg/__pycache__/a.pyc": ""}
    )
    (project / "linked").symlink_to(repository / "docs")
    (repository / "docs/loop").symlink_to(project)
    copy = stage(read_sources(project), tmp_path / "copy", [])
    files = sorted(path.relative_to(copy).as_posix() for path in copy.rglob("*") if path.is_file())
    assert files == [".gitignore", "a.c", "build/rules.cmake", "ignored.h", "linked/page.md", "setup.py"]


def test_git_describes_the_copy_as_it_does_the_original(repository, tmp_path):
    index = os.stat(repository / ".git/index")
    copy = stage(read_sources(repository / "project"), tmp_path / "clean", [])
    assert git(copy, "describe", "--tags", "--dirty") == "v1.2\n"
    write_files(repository, {"project/a.c": "edited"})
    copy = stage(read_sources(repository / "project"), tmp_path / "dirty", [])
    assert git(copy, "describe", "--tags", "--dirty") == "v1.2-dirty\n"
    assert os.stat(repository / ".git/index").st_mtime_ns == index.st_mtime_ns


def test_a_submodule_is_copied_and_a_build_may_ask_git_to_update_it(repository, tmp_path):
    git(tmp_path, "clone", "-q", repository, "other")
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "other", "extern")
    write_files(repository, {"extern/project/a.c": "edited"})
    copy = stage(read_sources(repository), tmp_path / "copy", [])
    git(copy, "submodule", "update", "--init", "--recursive")
    assert (copy / "extern/project/a.c").read_text() == "edited"
