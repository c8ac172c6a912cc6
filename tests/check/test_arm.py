"""The probe and the recorder on aarch64 Python, under QEMU, beside the real ONNX Runtime."""

import os
import re
import shlex
import subprocess

import pytest

from check.test_shutdown import PLUGIN, USER, died_in
from coimport.install.environments import provide_site
from coimport.model.environments import Interpreter
from coimport.model.targets import Depth, Platform, Target
from coimport.release.builtin_controls import run_builtin_controls
from coimport.support.conda import conda_python
from helpers.native import PRELUDE, files_of
from helpers.projects import PYBIND11
from helpers.tools import REPOSITORY, coimport, require_linux, write_files
from helpers.wheels import make_wheel

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("arm")]

ARM = Target(Platform.LINUX, "aarch64", "3.11")
COMPILER = "aarch64-linux-gnu-g++"
CORE = """processor : {}
Features : fp asimd
CPU implementer : 0x41
CPU architecture: 8
CPU variant : 0x1
CPU part : 0xd07
CPU revision : 0

"""
OPEN = "import ctypes, os\nhere = os.path.dirname(__file__)\nlib = ctypes.CDLL(here + '/user.so')\n"


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    """Its command line. It is only unpacked: an installed QEMU can change how the kernel starts programs."""
    require_linux(COMPILER, "apt-get", "dpkg")
    folder = tmp_path_factory.mktemp("qemu")
    plan = subprocess.check_output(
        ["apt-get", "--simulate", "--no-install-recommends", "install", "qemu-user"], text=True
    )
    subprocess.run(
        ["apt-get", "download", *{"qemu-user", *re.findall(r"(?m)^Inst (\S+)", plan)}], cwd=folder, check=True
    )
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, folder], check=True)
    # QEMU looks here first. ONNX Runtime reads /proc/cpuinfo as it loads, and dies on that of an x86 machine.
    root = write_files(folder / "root", {"proc/cpuinfo": "".join(CORE.format(each) for each in range(os.cpu_count()))})
    (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    libraries = f"LD_LIBRARY_PATH={folder}/usr/lib/x86_64-linux-gnu"
    return ["env", libraries, f"{folder}/usr/bin/qemu-aarch64", "-L", str(root), "-U", "LD_LIBRARY_PATH"]


@pytest.fixture
def check(tmp_path, emulator):
    """Runs `check --env` on a package of the given files and ONNX Runtime."""

    def run(name, files):
        wheel = make_wheel(tmp_path, name, files, tag="cp311-cp311-linux_aarch64")
        python, root = conda_python(ARM) / "bin/python3.11", tmp_path / "environment"
        start = f'#!/bin/sh\nexec {shlex.join(emulator)} -0 "$0" {shlex.quote(str(python))} "$@"\n'
        write_files(root, {"pyvenv.cfg": f"home = {python.parent}\ninclude-system-site-packages = false\n"})
        (write_files(root, {"bin/python": start}) / "bin/python").chmod(0o755)
        (root / "lib/python3.11").mkdir(parents=True, exist_ok=True)
        (root / "lib/python3.11/site-packages").unlink(missing_ok=True)
        (root / "lib/python3.11/site-packages").symlink_to(provide_site(ARM, [str(wheel), "onnxruntime"]))
        return coimport("check", "--env", root / "bin/python", name, "onnxruntime", "--timeout=300")

    return run


def compiled(folder, name, source, *flags):
    (folder / "source.cpp").write_text(source)
    subprocess.run([COMPILER, "-shared", "-fPIC", "-w", folder / "source.cpp", "-o", folder / name, *flags], check=True)
    return folder / name


def test_a_crash_beside_onnxruntime(tmp_path, check):
    headers = [provide_site(ARM, [PYBIND11]) / "pybind11/include", conda_python(ARM) / "include/python3.11"]
    source = (REPOSITORY / "fixtures/shared-internals/core.cpp").read_text()
    module = compiled(
        tmp_path, "_core.so", source, "-D_GLIBCXX_DEBUG", "-fvisibility=hidden", *(f"-I{each}" for each in headers)
    )
    ran = check("alpha", {"alpha/__init__.py": "from . import _core", "alpha/_core.so": module})
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "shared-internals", "import"), ran.text
    assert ran.first["stacks"][0]["frames"][0]["library"] in files_of(ran.first)


def test_a_fault_at_exit_and_its_healthy_twin(tmp_path, check):
    sources = {"user.so": USER, "plugin.so": PLUGIN}
    files = {f"alpha/{name}": compiled(tmp_path, name, PRELUDE + text, "-O2") for name, text in sources.items()}
    start = OPEN + "lib.attach(os.fsencode(here + '/plugin.so'))\n"
    ran = check("alpha", files | {"alpha/__init__.py": start})
    assert (ran.code, ran.first["rule"], ran.first["phase"]) == (1, "library-torn-down", "unload"), ran.text
    assert (files_of(ran.first), died_in(ran.first)) == (["alpha/user.so", "alpha/plugin.so"], ["alpha/user.so"])
    ran = check("alpha", files | {"alpha/__init__.py": start + "import atexit; atexit.register(lib.detach)"})
    assert (ran.code, ran.rules) == (0, []), ran.text


def test_a_call_into_nowhere_is_traced_to_its_caller(tmp_path, check):
    """The recorder has Arm code of its own for this."""
    source = PRELUDE + "void (*volatile nowhere)(); API int run() { nowhere(); return 1; }"
    start = OPEN + "import sys\nif 'onnxruntime' in sys.modules: lib.run()"
    ran = check("alpha", {"alpha/__init__.py": start, "alpha/user.so": compiled(tmp_path, "user.so", source, "-O2")})
    assert (ran.code, ran.first["order"]) == (1, ["onnxruntime", "alpha"]), ran.text
    assert ran.first["stacks"][0]["frames"][0]["library"] == "alpha/user.so"


def test_the_builtin_controls_are_caught(tmp_path, emulator):
    """Every cell on an Arm runner needs them."""
    prefix = conda_python(ARM)
    start = f'#!/bin/sh\nexec {shlex.join(emulator)} -0 "$0" {shlex.quote(str(prefix / "bin/python3.11"))} "$@"\n'
    python = write_files(tmp_path, {"bin/python3.11": start}) / "bin/python3.11"
    python.chmod(0o755)
    (tmp_path / "lib").symlink_to(prefix / "lib")
    records, gaps = run_builtin_controls(Interpreter(ARM, python, Depth.NATIVE))
    assert gaps == ()
    assert "builtin:use-after-teardown" in [record.name for record in records]
