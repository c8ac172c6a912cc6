"""Small projects for the tests of config, planning, the gate and adoption."""

import subprocess
import sysconfig
from pathlib import Path

from coimport.config.load import load_project
from coimport.model.targets import host_target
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


def host_table(root, peer, toolchains=("gcc",)):
    """Settings that plan one cell for each toolchain, all of which this machine runs."""
    target = host_target()
    return (
        f'pythons = ["{target.python}"]\nplatforms = ["linux"]\narchs.linux = ["{target.arch}"]\n'
        f'toolchains.linux = {list(toolchains)}\npeers = ["{peer.relative_to(root).as_posix()}"]\nendings = []\n'
    )
