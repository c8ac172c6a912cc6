"""Releases that work only where they were built."""

import pytest

from helpers.native import library
from helpers.tools import write_files
from helpers.wheels import make_wheel

EXERCISE = 'exercises."alpha._core" = "smoke.py"\n'


def test_a_library_that_only_the_machines_path_finds(release, tmp_path):
    library(tmp_path / "build", "libstray", "")
    release.add({"_core": "import ctypes; ctypes.CDLL('libstray.so')"})
    error = release.one_error(env={"LD_LIBRARY_PATH": str(tmp_path / "build")})
    assert error["fails_alone"]


def test_a_helper_that_only_the_source_tree_has(release):
    release.add({"_core": ""}, code="def work():\n    import helper")
    error = release.one_error(EXERCISE, {"smoke.py": "alpha.work()", "helper.py": ""})
    assert "No module named 'helper'" in error["observations"][0]["detail"]


@pytest.mark.parametrize(
    "code",
    [
        "import ctypes; ctypes.CDLL('{}/libstray.so')",
        "import sys; sys.path.append('{}'); import generated",
        "import os; open(os.path.join('{}', 'table.txt')).close()",
        "import os; os.listdir('{}')",
        "import os; back = os.getcwd(); os.chdir('{}'); open('table.txt').close(); os.chdir(back)",
        "import os; open(os.path.dirname('{}/lib') + '/table.txt').close()",
    ],
    ids=["library", "module", "data", "folder", "chdir", "neighbour"],
)
def test_a_file_behind_a_path_of_the_build_machine(release, tmp_path, code):
    build = write_files(tmp_path / "build", {"generated.py": "", "table.txt": ""})
    library(build, "libstray", "")
    release.add({"_core": ""}, code=code.format(build))
    error = release.one_error()
    assert error["rule"] == "build-folder-path"
    assert error["culprits"][0]["file"] == "alpha/__init__.py"


def test_a_path_of_the_build_machine_in_a_data_file(release, tmp_path):
    build = write_files(tmp_path / "build", {"table.txt": ""})
    code = "prefix = open(__path__[0] + '/prefix.txt').read().strip()\nopen(prefix + '/table.txt')"
    release.add({"_core": ""})
    make_wheel(release.dist, "tables", {"tables/__init__.py": code, "tables/prefix.txt": f"{build}\n"})
    error = release.one_error()
    assert (error["rule"], error["culprits"][0]["file"]) == ("build-folder-path", "tables/prefix.txt")


def test_a_cache_that_the_package_made_itself_is_no_file_of_the_build(release, tmp_path):
    cache = f"import os\npath = {str(tmp_path / 'cache.txt')!r}\n"
    release.add({"_core": ""}, code=f"{cache}open(path, 'r' if os.path.exists(path) else 'w').close()")
    assert release.run() == 0, release.ran.text


def test_a_file_beside_an_exercise_does_not_stand_in_for_the_wheel(release):
    release.add({"_core": ""})
    files = {"use_peer.py": "len(dir(peer))", "alpha/__init__.py": "raise ImportError('the sources')"}
    assert release.run('exercises.peer = "use_peer.py"', files) == 0, release.ran.text
