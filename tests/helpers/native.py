"""Small packages around really compiled libraries, for Linux and for Windows."""

import subprocess
import sysconfig
from pathlib import Path

from coimport.hosts.wine import wine_environment
from helpers.tools import coimport, require
from helpers.wheels import make_wheel

COMPILERS = {"linux": "g++", "windows": "x86_64-w64-mingw32-g++-posix"}
SUFFIXES = {"linux": ".so", "windows": ".dll"}
TAGS = {"linux": "py3-none-linux_x86_64", "windows": "py3-none-win_amd64"}
PYTHON_H = [f"-I{sysconfig.get_path('include')}", "-include", "Python.h"]
PRELUDE = """
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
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


def library(folder, name, source, platform="linux", flags=()):
    require(COMPILERS[platform], *(["wine"] if platform == "windows" else []))
    path = Path(folder, name + SUFFIXES[platform])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".cpp").write_text(PRELUDE + source)
    own = ["-static"] if platform == "windows" else ["-fPIC", f"-Wl,-soname,{path.name}", "-Wl,-rpath,$ORIGIN"]
    command = [COMPILERS[platform], "-shared", "-O2", path.with_suffix(".cpp"), "-o", path, *own, *flags]
    subprocess.run(command, check=True)
    return path


def package(folder, name, code="", libraries=(), platform="linux"):
    """A wheel whose `__init__` opens the first library as `lib`, and then runs `code`."""
    head = "import ctypes, os, sys\nhere = os.path.dirname(__file__)\n"
    if libraries:
        head += f"lib = ctypes.CDLL(os.path.join(here, {libraries[0].name!r}))\n"
    files = {f"{name}/__init__.py": head + code, **{f"{name}/{path.name}": path for path in libraries}}
    return make_wheel(folder, name, files, tag=TAGS[platform] if libraries else "py3-none-any")


def check(*arguments, platform="linux", exercises=None, **options):
    """`exercises` maps modules to source. Their files go beside the first wheel."""
    flags = []
    for module, source in (exercises or {}).items():
        file = Path(arguments[0]).with_name(f"exercise {module}.txt")
        file.write_text(source)
        flags.append(f"--exercise={module}={file}")
    if platform == "windows":
        require("wine")
        wine_environment()  # keeps Wine up until the tests end, so that no later command waits for it to boot
    return coimport("check", *arguments, *flags, f"--platform={platform}", **options)


def files_of(finding):
    return [culprit["file"] for culprit in finding["culprits"]]
