"""A fault in a wheel's bytes blocks `run` and `gate`, whether its cell runs or is only scanned."""

import pytest

from coimport.model.targets import host_target
from helpers.adopters import for_cpu_of, host_table, make_release_wheel, offline_index, stable_module
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel
from scan.toolbox import Toolbox

SCANNED = "manylinux2014_s390x"


@pytest.fixture
def index(tmp_path):
    make_wheel(tmp_path / "index", "light", {"light/__init__.py": ""})
    write_files(tmp_path, {"coimport.toml": 'peers = ["light"]\nendings = []\n'})
    return offline_index(tmp_path / "index")


def run(root, index):
    return coimport("run", "--wheels", "dist", cwd=root, env=index)


def test_a_scanned_wheel_is_blocked_unless_a_dependency_has_its_library(tmp_path, index):
    tools = Toolbox(tmp_path)
    solver = tools.library("linux", "libsolver.so.1", "")
    user = tools.module("linux", "_core", "", solver).read_bytes()
    for platform in (SCANNED, "manylinux2014_x86_64"):
        files = {"libs/libsolver.so.1": for_cpu_of(platform, solver.read_bytes())}
        make_wheel(tmp_path / "index", "libs", files, tag=f"py3-none-{platform}")

    make_release_wheel(tmp_path / "dist", platform=SCANNED, binary=user, requires=["light"])
    ran = run(tmp_path, index)
    assert ran.code == 1, ran.text
    assert ran.rules == ["library-missing"]
    assert coimport("gate", "coimport-out", cwd=tmp_path, env=index).code == 1

    make_release_wheel(tmp_path / "dist", platform=SCANNED, binary=user, requires=["light", "libs"])
    ran = run(tmp_path, index)
    assert ran.code == 0, ran.text
    assert ran.rules == []


def test_a_path_into_the_build_machines_copy_of_a_dependency_is_no_fault(tmp_path, index):
    tools, platform = Toolbox(tmp_path), f"linux_{host_target().arch}"
    solver = tools.library("linux", "libsolver.so.1", "")
    opens_it = "import ctypes\nctypes.CDLL(__path__[0] + '/libsolver.so.1')"
    files = {"libs/__init__.py": opens_it, "libs/libsolver.so.1": solver}
    make_wheel(tmp_path / "index", "libs", files, tag=f"py3-none-{platform}")
    user = tools.library("linux", "libuser.so", "", solver, f"-Wl,-rpath,{solver.parent}")
    files = {"demo/__init__.py": "import libs\n" + opens_it.replace("libsolver.so.1", "libuser.so")}
    files["demo/libuser.so"] = user
    python = f"cp{host_target().python.replace('.', '')}"
    make_wheel(tmp_path / "dist", "demo", files, tag=f"{python}-{python}-{platform}", requires=["libs"])
    ran = run(tmp_path, index)
    assert ran.code == 0, ran.text


def test_a_wheel_that_runs_well_here_is_blocked_for_its_tag(tmp_path, index):
    since_2_25 = "#include <sys/random.h>\nlong roll(void *to) { return getrandom(to, 1, 0); }"
    wheel = make_release_wheel(tmp_path / "dist", binary=stable_module("_core", "\n" + since_2_25))
    ran = run(tmp_path, index)
    assert ran.code == 1, ran.text
    assert ran.first["rule"] == "manylinux-tag-too-old"
    assert coimport("scan", wheel).rules == ["manylinux-tag-too-old"]


def test_a_wheel_is_held_to_its_siblings(tmp_path, index):
    make_release_wheel(tmp_path / "dist", "cp311-cp311", SCANNED)
    make_wheel(tmp_path / "dist", "demo", {"demo/__init__.py": ""}, tag=f"cp312-cp312-{SCANNED}")
    ran = run(tmp_path, index)
    assert ran.code == 1, ran.text
    assert [cell["verdict"] for cell in ran.result["cells"]] == ["pass", "fail"]
    assert "lacks demo._core" in ran.first["message"]


def test_an_optional_extension_that_does_not_compile_blocks(tmp_path):
    setup = """
        from setuptools import Extension, setup
        setup(packages=["demo"], ext_modules=[Extension("demo._fast", ["fast.c"], optional=True)])
    """
    peer = make_wheel(tmp_path, "light", {"light/__init__.py": ""})
    project = '[project]\nname = "demo"\nversion = "1"\n[tool.coimport]\n' + host_table(tmp_path, peer)
    build_system = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    write_files(tmp_path, {"setup.py": setup, "fast.c": "#error no\n", "demo/__init__.py": ""})
    write_files(tmp_path, {"pyproject.toml": build_system + project})
    ran = coimport("run", "--cell", f"cp{host_target().python.replace('.', '')}-*", cwd=tmp_path)
    assert ran.code == 1, ran.text
    assert "lacks demo._fast, which failed to compile" in ran.first["message"]
