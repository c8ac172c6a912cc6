"""Small projects for the tests of config, planning, the gate and adoption."""

import functools
import io
import subprocess
import sysconfig
import tarfile
import tempfile
from pathlib import Path

from coimport.config.load import load_project
from coimport.model.targets import host_target
from coimport.support.files import file_sha256
from helpers.tools import require, require_linux, write_files
from helpers.wheels import make_wheel

_MODULE = """
#include <Python.h>
static PyObject *refuse(PyObject *self, PyObject *unused) { return PyErr_Format(PyExc_ValueError, "no"); }
static PyMethodDef methods[] = {{"refuse", refuse, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", NULL, -1, methods};
PyMODINIT_FUNC PyInit_NAME(void) { return PyModule_Create(&module); }
"""
_CMAKE = """
cmake_minimum_required(VERSION 3.24)
project(tiny C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(tiny MODULE tiny.c WITH_SOABI)
install(TARGETS tiny DESTINATION .)
"""
_PYPROJECT = """
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"

[project]
name = "tiny"
version = "1.0"
"""


def configured(folder, table="", before='[project]\nname = "demo"\nversion = "1"\n'):
    write_files(folder, {"pyproject.toml": f"{before}\n[tool.coimport]\n{table}\n"})
    return load_project(Path(folder))


def git(folder, *arguments):
    require("git")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def commit_all(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Commit everything")
    return git(folder, "rev-parse", "HEAD")


def write_tiny_subject(folder, classifiers=()):
    """A plain-C scikit-build-core project with one module, `tiny`, and an exercise for it in smoke.py."""
    return write_files(
        folder,
        {
            "pyproject.toml": f"{_PYPROJECT}classifiers = {list(classifiers)}\n",
            "CMakeLists.txt": _CMAKE,
            "tiny.c": _MODULE.replace("NAME", "tiny"),
            "smoke.py": "try:\n    tiny.refuse()\nexcept ValueError:\n    pass\n",
        },
    )


def write_light_peer(folder):
    """The wheel of a native module, `light`, for the running Python."""
    require_linux("gcc")
    Path(folder).mkdir(parents=True, exist_ok=True)
    library = Path(folder, "light.so")
    compiler = ["gcc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=_MODULE.replace("NAME", "light"), text=True, check=True)
    target = host_target()
    python = f"cp{target.python.replace('.', '')}"
    wheel = make_wheel(folder, "light", {"light.so": library}, tag=f"{python}-{python}-linux_{target.arch}")
    library.unlink()
    return wheel


@functools.cache
def stable_module(name, extra=""):
    """A native module that any CPython 3 on this machine can import."""
    require_linux("gcc")
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "module.so")
        flags = ["-shared", "-fPIC", "-DPy_LIMITED_API=0x03080000", f"-I{sysconfig.get_path('include')}"]
        source = _MODULE.replace("NAME", name) + extra
        subprocess.run(["gcc", *flags, "-xc", "-", "-o", library], input=source, text=True, check=True)
        return library.read_bytes()


def for_cpu_of(platform, binary):
    """An ELF file whose header names the CPU of a tag that is only ever scanned."""
    for cpu, machine in (("ppc64le", 21), ("s390x", 22)):
        if platform.endswith(cpu):
            return binary[:18] + machine.to_bytes(2, "little") + binary[20:]
    return binary


def make_release_wheel(folder, python=None, platform=None, *, name="demo", code="", binary=None, **options):
    """As another build job would leave it: a package with one native module. `python` is like "cp311-abi3"."""
    host = host_target()
    python = python or "cp{0}-cp{0}".format(host.python.replace(".", ""))
    binary = for_cpu_of(platform or "", binary or stable_module("_core"))
    files = {f"{name}/__init__.py": code, f"{name}/_core.abi3.so": binary}
    return make_wheel(folder, name, files, tag=f"{python}-{platform or f'manylinux_2_17_{host.arch}'}", **options)


def make_sdist(folder, name="demo", version="1.0", stated=None):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {stated or version}\n".encode()
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{name}-{version}.tar.gz")
    with tarfile.open(path, "w:gz") as sdist:
        member = tarfile.TarInfo(f"{name}-{version}/PKG-INFO")
        member.size = len(metadata)
        sdist.addfile(member, io.BytesIO(metadata))
    return path


def offline_index(folder):
    """The variables that make `folder` the only source of packages."""
    write_files(folder, {"uv.toml": "no-index = true"})
    return {"UV_CONFIG_FILE": str(folder / "uv.toml"), "UV_FIND_LINKS": str(folder)}


def publish(file):
    """Lists a file on the index page in its folder, as an upload would."""
    with (file.parent / "index.html").open("a") as page:
        page.write(f'<a href="{file.name}#sha256={file_sha256(file)}">{file.name}</a>\n')
    return file


def use_index(folder, monkeypatch):
    """Makes the projects that `publish` lists under `folder` the only ones on the index."""
    write_files(folder, {"uv.toml": ""})
    monkeypatch.setenv("UV_CONFIG_FILE", str(folder / "uv.toml"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", folder.as_uri())


def host_table(root, peer, toolchains=("gcc",)):
    """Settings that plan one cell for each toolchain, all of which this machine runs."""
    target = host_target()
    return (
        f'pythons = ["{target.python}"]\nplatforms = ["linux"]\narchs.linux = ["{target.arch}"]\n'
        f'toolchains.linux = {list(toolchains)}\npeers = ["{peer.relative_to(root).as_posix()}"]\nendings = []\n'
    )
