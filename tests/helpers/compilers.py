"""Compiles a shared library with this machine's own compiler, or on Linux also for Windows."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from coimport.build import msvc
from coimport.errors import MissingToolError
from coimport.model.targets import host_target
from helpers.tools import require, unavailable

HERE = str(host_target().platform)
MINGW = "x86_64-w64-mingw32-g++-posix"
PYTHON_H = [f"-I{sysconfig.get_path('include')}", "-include", "Python.h"]
_FOR_MSVC = {"-include": "/FI", "-O0": "/Od", "-nostdinc++": "/nologo"}


def compile_library(source, library, platform, flags):
    """`flags` are GCC's. A path among them is a library to link to."""
    if platform == HERE == "windows":
        _with_msvc(source, library, flags)
        return
    if platform == HERE == "macos":
        compiler = "clang++"
        own = ["-std=c++17", "-undefined", "dynamic_lookup", "-install_name", f"@rpath/{library.name}"]
        own.append("-Wl,-rpath,@loader_path")
    elif HERE != "linux":
        unavailable("this needs a compiler for Linux")
    elif platform == "windows":
        require("wine")
        compiler, own = MINGW, ["-static"]
    else:
        compiler, own = "g++", ["-fPIC", f"-Wl,-soname,{library.name}", "-Wl,-rpath,$ORIGIN"]
    require(compiler)
    subprocess.run([compiler, "-shared", "-O2", source, "-o", library, *own, *flags], check=True)


def _with_msvc(source, library, flags):
    try:
        variables = msvc.developer_variables(host_target().arch)
    except MissingToolError:
        unavailable("MSVC is not installed")
    words = []
    for flag in flags:
        words.append(flag.with_suffix(".lib") if isinstance(flag, Path) else _FOR_MSVC.get(flag, flag))
    compiler = shutil.which("cl", path=variables["PATH"])
    command = [compiler, "/nologo", "/LD", "/MD", "/O2", "/EHsc", "/std:c++17", "/utf-8", source, *words]
    linking = ["/link", f"/OUT:{library}", f"/LIBPATH:{Path(sys.base_prefix, 'libs')}"]
    subprocess.run([*command, *linking], cwd=library.parent, env=variables, stdin=subprocess.DEVNULL, check=True)
