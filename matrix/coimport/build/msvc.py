"""Finds MSVC: Visual Studio's on Windows, and elsewhere the user's own copy, to be run by Wine."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.errors import MissingToolError
from coimport.hosts.wine import windows_path, wine_command, wine_environment
from coimport.model.environments import Environment
from coimport.model.targets import host_target
from coimport.support.processes import run_process

FOLDER_VARIABLE = "COIMPORT_MSVC"
_LAYOUT_HINT = f"Set {FOLDER_VARIABLE} to a copy of your MSVC: a folder that holds VC/ and Windows Kits/."
_INSTALL_HINT = (
    "Run: winget install Microsoft.VisualStudio.2022.BuildTools "
    '--override "--passive --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"'
)
_BUILD_VARIABLES = {
    "CC": "cl",
    "CXX": "cl",
    "CMAKE_GENERATOR": "Ninja",
    "DISTUTILS_USE_SDK": "1",  # setuptools then takes cl from PATH
}
_VS_ARCHS = {"x86_64": "x64", "x86": "x86", "arm64": "arm64"}
_LIKE_MSVC = re.compile(r"\b(cl|icx)\b", re.IGNORECASE)
# The server that writes .pdb files does not start under Wine.
_WITHOUT_PDB = (
    "-DCMAKE_TRY_COMPILE_CONFIGURATION=Release -DCMAKE_POLICY_DEFAULT_CMP0141=NEW "
    "-DCMAKE_MSVC_DEBUG_INFORMATION_FORMAT=$<$<CONFIG:Debug,RelWithDebInfo>:Embedded>"
)


@dataclass(frozen=True)
class MsvcCopy:
    tools: Path  # VC/Tools/MSVC/<version>
    kit: Path  # Windows Kits/10
    kit_version: str

    @property
    def programs(self) -> list[Path]:
        return [self.tools / "bin" / "Hostx64" / "x64", self.kit / "bin" / self.kit_version / "x64"]

    def variables(self) -> dict[str, str]:
        headers = [self.kit / "Include" / self.kit_version / part for part in ("ucrt", "shared", "um", "winrt")]
        libraries = [self.kit / "Lib" / self.kit_version / part / "x64" for part in ("ucrt", "um")]
        return _BUILD_VARIABLES | {
            "INCLUDE": ";".join(map(windows_path, [self.tools / "include", *headers])),
            "CMAKE_ARGS": f"{os.environ.get('CMAKE_ARGS', '')} {_WITHOUT_PDB}",
            "LIB": ";".join(map(windows_path, [self.tools / "lib" / "x64", *libraries])),
        }


def find_copy() -> MsvcCopy:
    if not (chosen := os.environ.get(FOLDER_VARIABLE)):
        raise MissingToolError("MSVC is not on this machine", _LAYOUT_HINT)
    top = Path(chosen).absolute()
    tools = _newest([path.parents[3] for path in top.glob("VC/Tools/MSVC/*/bin/Host[xX]64/x64/cl.exe")])
    headers = _newest([path.parent for path in top.glob("Windows Kits/10/Include/*/um")])
    if tools is None or headers is None:
        lacking = "VC/Tools/MSVC/*/bin/Hostx64/x64/cl.exe" if tools is None else "Windows Kits/10/Include"
        raise MissingToolError(f"{FOLDER_VARIABLE} is {top}, which has no {lacking}", _LAYOUT_HINT)
    return MsvcCopy(tools, headers.parents[1], headers.name)


@dataclass(frozen=True)
class WineLauncher:
    """Starts a Windows build environment's Python, with the copy of MSVC in reach."""

    environment: Environment
    work: Path

    def path(self, path: Path) -> str:
        return windows_path(path)

    def command(self, arguments: Sequence[str]) -> list[str]:
        words = [windows_path(Path(word)) if "/" in word else word for word in arguments]
        return wine_command(self.environment.python, *words)

    def variables(self, toolchain: Mapping[str, str]) -> dict[str, str]:
        """Puts the tools on Wine's path. The environment's own have no .exe launchers here."""
        home, programs = self.environment.interpreter.executable.parent, self.environment.site_dirs[0] / "bin"
        folders = [*find_copy().programs, self.environment.scripts, programs, home, home / "Library" / "bin"]
        variables = {**wine_environment(), **toolchain, "WINEPATH": ";".join(map(windows_path, folders))}
        if (programs / "meson").is_file():
            variables["MESON"] = windows_path(Path(shutil.copyfile(programs / "meson", self.work / "run_meson.py")))
        return variables


@functools.cache
def find_visual_studio(arch: str) -> Path:
    """Returns the path of its vcvarsall.bat."""
    vswhere = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft Visual Studio", "Installer", "vswhere.exe")
    component = f"Microsoft.VisualStudio.Component.VC.Tools.{'ARM64' if arch == 'arm64' else 'x86.x64'}"
    homes = [os.environ.get("VSINSTALLDIR", "")]
    if vswhere.is_file():
        query = ["-latest", "-products", "*", "-requires", component, "-property", "installationPath", "-utf8"]
        homes.append(run_process([vswhere, *query], timeout=60).tail(1))
    for home in filter(None, homes):
        if (script := Path(home, "VC", "Auxiliary", "Build", "vcvarsall.bat")).is_file():
            return script
    raise MissingToolError("Visual Studio's C++ tools are not installed", _INSTALL_HINT)


def host_build_variables(arch: str) -> dict[str, str]:
    return developer_variables(arch) | _BUILD_VARIABLES


def compiler_variables(arch: str) -> dict[str, str]:
    """Makes MSVC the compiler that Meson and Ninja find, and leaves the project its own generator.

    They would take a `gcc` on PATH first, and GitHub's runners have one. A user's `clang-cl` stands.
    """
    variables = dict(developer_variables(arch))
    for name in ("CC", "CXX"):
        if not _LIKE_MSVC.search(variables.get(name, "")):
            variables[name] = "cl"
    return variables


@functools.cache
def developer_variables(arch: str) -> dict[str, str]:
    """Returns those of a developer prompt. One that the user has opened for this architecture is kept."""
    wanted = _VS_ARCHS[arch]
    variables = dict(os.environ) if os.environ.get("VSCMD_ARG_TGT_ARCH") == wanted else _open_prompt(arch)
    # Git Bash puts GNU's link.exe before MSVC's, which lies beside cl.exe.
    if compiler := shutil.which("cl", path=variables.get("PATH", "")):
        variables["PATH"] = f"{Path(compiler).parent};{variables['PATH']}"
    return variables


def _open_prompt(arch: str) -> dict[str, str]:
    script, wanted, here = find_visual_studio(arch), _VS_ARCHS[arch], _VS_ARCHS[host_target().arch]
    tools = wanted if wanted == here else f"{here}_{wanted}"
    # One string, because cmd has quoting rules of its own; /u makes `set` write UTF-16 whatever the code page.
    command = f'cmd /u /d /s /c ""{script}" {tools} >nul && set"'
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    variables = {}
    for line in done.stdout.decode("utf-16-le", "replace").splitlines():
        name, _, value = line.partition("=")
        if name and value:
            variables[name.upper()] = value
    if "INCLUDE" not in variables:
        raise MissingToolError(f"{script} did not set up a compiler for {wanted}", _INSTALL_HINT)
    return variables


def _newest(folders: list[Path]) -> Path | None:
    return max(folders, key=lambda folder: [int(part) for part in re.findall(r"\d+", folder.name)], default=None)
