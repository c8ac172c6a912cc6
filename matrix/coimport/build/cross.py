"""Cross builds: this machine's Python runs the backend, and the target's Python gives only headers and libraries."""

import importlib.util
import json
import os
import shlex
import shutil
from pathlib import Path

from coimport.build.compilers import Compilers
from coimport.errors import MissingToolError
from coimport.model.targets import Platform, Target
from coimport.support import cache
from coimport.support.conda import conda_python
from coimport_buildcfg.for_setuptools import CROSS_VARIABLE

_OLDEST_MACOS = "11.0"


def find_zig() -> Path:
    package = importlib.util.find_spec("ziglang")
    program = shutil.which("zig", path=str(Path(package.origin).parent) if package and package.origin else None)
    if not program:
        raise MissingToolError(
            "zig is not installed", 'Install coimport with its "zig" extra, or run: pip install ziglang'
        )
    return Path(program)


def zig_compilers(target: Target, folder: Path) -> Compilers:
    """Scripts in `folder` that stand for Apple's tools."""
    zig = shlex.quote(str(find_zig()))
    triple = f"{target.arch.replace('arm64', 'aarch64')}-macos.{_macos_version()}"
    # zig makes no bundles. Python loads a dynamic library just as well.
    as_library = 'for each; do shift; [ "$each" = -bundle ] && each=-shared; set -- "$@" "$each"; done\n'
    caching = f"export ZIG_GLOBAL_CACHE_DIR={shlex.quote(str(cache.folder('zig') / 'libraries'))}\n"
    caching += f"export ZIG_LOCAL_CACHE_DIR={shlex.quote(str(folder / 'zig'))}\n"
    scripts = {name: f'{as_library}{caching}exec {zig} {name} -target {triple} "$@"' for name in ("cc", "c++")}
    scripts |= {name: f'exec {zig} {name} "$@"' for name in ("ar", "ranlib")}
    for name, text in scripts.items():
        (folder / f"zig-{name}").write_text(f"#!/bin/sh\n{text}\n", "utf-8")
        (folder / f"zig-{name}").chmod(0o755)
    return Compilers(*(shlex.quote(str(folder / name)) for name in ("zig-cc", "zig-c++")))


def cross_variables(target: Target, compilers: Compilers, folder: Path) -> dict[str, str]:
    prefix, digits = conda_python(target), target.python.replace(".", "")
    if target.platform is Platform.WINDOWS:
        platform, suffix = "win-amd64", f".cp{digits}-win_amd64.pyd"
        include, library = prefix / "include", prefix / "libs" / f"python{digits}.lib"
        linking = [str(library), str(library.with_name("python3.lib"))]
        settings = {"CMAKE_SYSTEM_NAME": "Windows", "CMAKE_SYSTEM_PROCESSOR": "AMD64"}
        for package in ("PYTHON", "Python", "Python3"):
            settings |= {
                f"{package}_LIBRARY": str(library),
                f"{package}_SABI_LIBRARY": str(prefix / "libs/python3.lib"),
            }
    else:
        platform, suffix = f"macosx-{_macos_version()}-{target.arch}", f".cpython-{digits}-darwin.so"
        include = prefix / "include" / f"python{target.python}"
        linking = ["-undefined", "dynamic_lookup"]
        settings = {
            "CMAKE_SYSTEM_NAME": "Darwin",
            "CMAKE_SYSTEM_PROCESSOR": target.arch,
            "CMAKE_AR": str(folder / "zig-ar"),
            "CMAKE_RANLIB": str(folder / "zig-ranlib"),
            # Without Apple's tools a binary cannot be edited, so it is linked as it will be installed.
            "CMAKE_INSTALL_NAME_TOOL": "true",
            "CMAKE_STRIP": "",
            "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
            "CMAKE_BUILD_WITH_INSTALL_NAME_DIR": "ON",
        }
    settings |= {f"{package}_INCLUDE_DIR": str(include) for package in ("PYTHON", "Python", "Python3")}
    settings |= {
        "COIMPORT_MODULE_SUFFIX": suffix,
        "PYBIND11_PYTHONLIBS_OVERWRITE": "OFF",
        # From CMake 4.1, FindPython refuses to run an interpreter in a cross build unless there is an emulator.
        "CMAKE_CROSSCOMPILING_EMULATOR": "env",
    }
    defines = shlex.join(f"-D{name}:STRING={value}" for name, value in settings.items())
    return {
        "CC": compilers.c,
        "CXX": compilers.cxx,
        "CMAKE_ARGS": f"{os.environ.get('CMAKE_ARGS', '')} {defines}",
        "LDSHARED": f"{compilers.c} -shared",
        "LDCXXSHARED": f"{compilers.cxx} -shared",
        CROSS_VARIABLE: json.dumps({"include": str(include), "link": linking}),
        "SETUPTOOLS_EXT_SUFFIX": suffix,
        "_PYTHON_HOST_PLATFORM": platform,
    }


def _macos_version() -> str:
    chosen = os.environ.get("MACOSX_DEPLOYMENT_TARGET", _OLDEST_MACOS).partition(".")[0]
    return f"{chosen}.0" if chosen.isdigit() and int(chosen) > 11 else _OLDEST_MACOS
