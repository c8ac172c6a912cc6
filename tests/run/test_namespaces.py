"""The first modules and packages below a namespace are entries, and scripts among data are not."""

import importlib.util
import marshal

import pytest

from coimport.engine.candidates import candidates_of
from coimport.scan.wheel_contents import read_wheel
from helpers.adopters import make_release_wheel, stable_module
from helpers.releases import Release
from helpers.wheels import make_wheel

TAG = "cp311-cp311-linux_x86_64"
PKGUTIL = '"""A namespace."""\nfrom pkgutil import extend_path\n__path__ = extend_path(\n    __path__, __name__\n)\n'
EITHER = """
try:
    __import__("pkg_resources").declare_namespace(__name__)
except ImportError:
    __path__ = __import__("pkgutil").extend_path(__path__, __name__)
"""
DIES = "import os; os.abort()"
DIES_BESIDE_THE_PEER = "import os, sys\nif 'peer' in sys.modules: os.abort()"


def wheel_of(folder, files, name="alpha", tag=TAG):
    members = {path: stable_module("_core") if path.endswith(".so") else code for path, code in files.items()}
    return make_wheel(folder, name, members, tag=tag)


def release_of(tmp_path, files):
    release = Release(tmp_path)
    host = make_release_wheel(tmp_path / "model")
    wheel_of(release.dist, {"zns/_core.abi3.so": "", **files}, tag=host.stem.split("-", 2)[2])
    return release


@pytest.mark.parametrize(
    "files",
    [{"zns/zme.py": DIES_BESIDE_THE_PEER}, {"zns/__init__.py": PKGUTIL, "zns/zme/__init__.py": DIES}],
    ids=["implicit", "declared"],
)
def test_a_module_below_a_namespace_that_dies(tmp_path, files):
    release = release_of(tmp_path, files)
    assert release.run() == 1, release.ran.text
    (error,) = release.errors
    assert "zns.zme" in error["order"]


def test_a_healthy_namespace_with_scripts_among_its_data(tmp_path):
    scripts = dict.fromkeys(["alpha.libs/fix.py", "share/make.py", "zns/include/make.py", "nvidia/cu/make.py"], DIES)
    release = release_of(tmp_path, {"zns/__init__.py": EITHER, "zns/zme.py": "from . import _core", **scripts})
    assert release.run() == 0, release.ran.text


@pytest.mark.parametrize(
    ("name", "paths", "expected"),
    [
        ("alpha", "zns/_core.so zns/zme.py zns/_private.py zns/test_it.py zns/tables/make.py", "zns.zme"),
        ("alpha", "zns/_core.so zns/zme/__init__.py zns/zme/inner.py", "zns.zme"),
        ("alpha", "zns/_core.so zns/cloud/zme.py zns/scripts/make.py", "zns.cloud.zme"),
        ("alpha", "zns/impl/_core.so zns/zme.py zns/impl/api.py", "zns.impl.api zns.zme"),
        ("alpha", "_core.so zns/zme.py share/make.py setup.py", "zns.zme"),
        ("alpha", "_core.so zns/other/__init__.py zns/zme.py", "zns.other zns.zme"),
        ("zns-zme", "a/__init__.py a/_core.so zns/zme.py", "a zns.zme"),
        ("alpha", "alpha/__init__.py alpha/_core.so alpha/inner.py nvidia/make.py alpha_data/make.py", "alpha"),
        ("alpha", "_core.so share/alpha/make.py bin/alpha.py", ""),
        ("alpha", "alpha/__init__.py alpha/_core.so plugins/alpha/make.py", "alpha"),
        ("zme", "_core.so zns/zme.py zns/table.txt", "zns.zme"),
        ("alpha", "alpha/_core.so nvidia/cu/make.py", ""),
        ("nvidia-cu", "nvidia/cu/bin/make.py nvidia/cu/include/make.py", ""),
    ],
)
def test_which_folders_are_namespaces(tmp_path, name, paths, expected):
    inventory = read_wheel(wheel_of(tmp_path, dict.fromkeys(paths.split(), ""), name))
    assert sorted(candidates_of(inventory.distributions[0], inventory).top_level) == expected.split()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (PKGUTIL, ["zns.cloud.zme", "zns.other"]),
        (EITHER, ["zns.cloud.zme", "zns.other"]),
        (f"{PKGUTIL}import sys\n__version__ = '1'\nfrom ._about import __author__", ["zns.cloud.zme", "zns.other"]),
        (f"{PKGUTIL}from . import other", ["zns"]),
        ("import pkg_resources", ["zns"]),
    ],
)
def test_which_packages_only_declare_a_namespace(tmp_path, code, expected):
    files = {"zns/__init__.py": code, "zns/cloud/__init__.py": code, "zns/cloud/zme.py": "", "zns/other.py": ""}
    inventory = read_wheel(wheel_of(tmp_path, files))
    assert sorted(candidates_of(inventory.distributions[0], inventory).top_level) == expected


def test_a_package_in_a_folder_that_a_pth_file_adds_is_imported_by_its_real_name(tmp_path):
    release = release_of(tmp_path, {"alpha.pth": "alpha-lib", "alpha-lib/other/__init__.py": DIES})
    assert release.run() == 1, release.ran.text
    assert [error["order"] for error in release.errors] == [["other"]]


def test_a_module_that_is_shipped_only_as_bytecode(tmp_path):
    bytecode = importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(compile(DIES, "other.py", "exec"))
    release = release_of(tmp_path, {"other.pyc": bytecode})
    assert release.run() == 1, release.ran.text
    assert [error["order"] for error in release.errors] == [["other"]]
    assert release.errors[0]["culprits"][0]["distribution"] == "alpha"
    assert release.errors[0]["culprits"][0]["file"] == "other.pyc"


@pytest.mark.parametrize(
    "code",
    [
        "import atexit, os\natexit.register(os._exit, 1)",
        f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {DIES!r}])",
    ],
    ids=["exit-code", "child"],
)
def test_a_binary_that_was_only_loaded_is_not_blamed(tmp_path, code):
    release = release_of(tmp_path, {"zns/__init__.py": f"from . import _core\n{code}"})
    assert release.run() == 1, release.ran.text
    (error,) = release.errors
    assert error["culprits"][0]["file"] == "zns/__init__.py"
    assert "_core.abi3.so" not in error["message"]


def test_a_module_that_is_named_like_one_of_the_probes(tmp_path):
    release = release_of(tmp_path, {"exercise_trace.py": DIES})
    assert release.run() == 1, release.ran.text
    assert [error["order"] for error in release.errors] == [["exercise_trace"]]
