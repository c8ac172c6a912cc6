"""Small packages around really compiled libraries, for this machine, and on Linux also for Windows."""

import json
import sysconfig
import zipfile
from pathlib import Path

from packaging.tags import platform_tags

from coimport.hosts.wine import wine_environment
from coimport.model.targets import host_target
from helpers.compilers import HERE, PYTHON_H, compile_library
from helpers.tools import coimport, require
from helpers.wheels import make_wheel

SUFFIXES = {"linux": ".so", "windows": ".dll", "macos": ".so"}
SO = SUFFIXES[HERE]
MODULE = ".pyd" if HERE == "windows" else ".so"
_OWN_TAG = next(iter(platform_tags())) if HERE != "linux" else f"linux_{host_target().arch}"
# For one Python, since `run` tries each that a tag admits.
_PYTHON = "cp{0}-cp{0}".format(sysconfig.get_config_var("py_version_nodot"))
TAGS = {"linux": f"{_PYTHON}-linux_x86_64", "windows": f"{_PYTHON}-win_amd64", HERE: f"{_PYTHON}-{_OWN_TAG}"}
# FE_DOWNWARD on x86-64, and FE_UPWARD on Arm. Each refuses the other.
ROUNDS = "[__import__('ctypes').CDLL('libm.so.6').fesetround(mode) for mode in (0x400, 0x400000)]"
PRELUDE = """
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#define API extern "C" __declspec(dllexport)
#define OPEN(path) LoadLibraryA(path)
#define FIND(library, name) GetProcAddress(library, name)
#define NAP(ms) Sleep(ms)
#else
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#define API extern "C"
#define OPEN(path) dlopen(path, RTLD_NOW)
#define FIND(library, name) dlsym(library, name)
#define NAP(ms) usleep(1000 * ms)
#endif
"""

_SCRIPTED = """
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "scripted", nullptr, -1};
static PyObject *start(const char *source) {
    PyObject *module = PyModule_Create(&definition), *names = PyModule_GetDict(module);
    PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins());
    return PyRun_String(source, Py_file_input, names, names) ? module : nullptr;
}
"""


def library(folder, name, source, platform=HERE, flags=()):
    path = Path(folder, name + SUFFIXES[platform])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".cpp").write_text(PRELUDE + source, "utf-8")
    compile_library(path.with_suffix(".cpp"), path, platform, flags)
    return path


def package(folder, name, code="", libraries=(), platform=HERE):
    """A wheel whose `__init__` opens the first library as `lib`, and then runs `code`."""
    head = "import ctypes, os, sys\nhere = os.path.dirname(__file__)\n"
    if libraries:
        head += f"lib = ctypes.CDLL(os.path.join(here, {libraries[0].name!r}))\n"
    files = {f"{name}/__init__.py": head + code, **{f"{name}/{path.name}": path for path in libraries}}
    return make_wheel(folder, name, files, tag=TAGS[platform] if libraries else "py3-none-any")


def check(*arguments, platform=HERE, exercises=None, **options):
    """`exercises` maps modules to source. Their files go beside the first wheel."""
    flags = []
    for module, source in (exercises or {}).items():
        file = Path(arguments[0]).with_name(f"exercise {module}.txt")
        file.write_text(source, "utf-8")
        flags.append(f"--exercise={module}={file}")
    if platform == "windows" != HERE:
        require("wine")
        wine_environment()  # keeps Wine up until the tests end, so that no later command waits for it to boot
    return coimport("check", *arguments, *flags, f"--platform={platform}", **options)


def files_of(finding):
    return [culprit["file"] for culprit in finding["culprits"]]


def scripted_modules(folder, name, modules, code="", **options):
    """A wheel of real extension modules. `modules` maps each name in the package to Python that its start-up runs."""
    inits = (
        f"PyMODINIT_FUNC PyInit_{leaf}() {{ return start({json.dumps(source)}); }}\n"
        for leaf, source in {module.rpartition(".")[2]: source for module, source in modules.items()}.items()
    )
    build = Path(folder).with_name(f"{Path(folder).name} build") / name
    flags = [*PYTHON_H, "-nostdinc++"]  # Python.h would bring in <cmath>, which doubles the compile time
    binary = library(build, "all", _SCRIPTED + "".join(inits), flags=flags).read_bytes()
    files = {f"{name}/{module.replace('.', '/')}{MODULE}": binary for module in modules}
    files |= {f"{path.rpartition('/')[0]}/__init__.py": "" for path in files} | {f"{name}/__init__.py": code}
    system = _OWN_TAG.replace("linux", "manylinux_2_17")
    return make_wheel(folder, name, files, tag=f"{_PYTHON}-{system}", **options)


def scripted_binary(folder, leaf, source=""):
    """The bytes of one such module and its wheel's tag, for a wheel that is laid out by hand."""
    wheel = scripted_modules(Path(folder) / "one module", "holder", {leaf: source})
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(f"holder/{leaf}{MODULE}"), wheel.stem.split("-", 2)[2]


def aborts_after(module):
    return f"import os, sys\nif {module!r} in sys.modules: os.abort()\n"


def solver_user(folder, name, functions, platform=HERE, code=""):
    solver = library(folder / name, "libsolver", "".join(f"API int {f}() {{ return 1; }}" for f in functions), platform)
    source = f'extern "C" int {functions[-1]}(); API int run() {{ return {functions[-1]}(); }}'
    return package(folder, name, code, [library(folder / name, name, source, platform, [solver]), solver], platform)
