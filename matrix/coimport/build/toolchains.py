"""For each toolchain of the host builder: whether it is here, and the variables that select it."""

import importlib.util
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coimport.build import msvc
from coimport.build.ccache import with_ccache
from coimport.build.compilers import Compilers, find_compilers
from coimport.build.cross import cross_variables, find_zig, zig_compilers
from coimport.errors import MissingToolError
from coimport.hosts.foreign_python import can_emulate
from coimport.install.interpreters import cannot_run
from coimport.model.environments import Environment
from coimport.model.targets import TOOLCHAINS_FOR, Build, Platform, Target, Toolchain, host_target
from coimport.support.conda import EXTRA_HINT

# CPython's pyconfig.h defines MS_WIN64 only for MSVC before 3.12. No Windows has MinGW's runtime, so it is linked in.
_MINGW_FLAGS = "-DMS_WIN64= -static -Wl,--exclude-libs,libgcc_eh.a"
_OLDEST_MACOS = {"arm64": "11.0", "x86_64": "10.13"}


@dataclass(frozen=True)
class NativeLauncher:
    """Starts a build environment's Python, with the toolchain in reach."""

    environment: Environment
    work: Path

    def path(self, path: Path) -> str:
        return str(path)

    def command(self, arguments: Sequence[str]) -> list[str]:
        return [str(self.environment.python), *arguments]

    def variables(self, toolchain: Mapping[str, str]) -> dict[str, str]:
        variables = {**os.environ, **toolchain}
        variables["PATH"] = os.pathsep.join([str(self.environment.scripts), variables.get("PATH", os.defpath)])
        return with_ccache(variables, self.work)


def launcher_for(environment: Environment, work: Path) -> NativeLauncher | msvc.WineLauncher:
    is_native = environment.interpreter.target.platform is host_target().platform
    return NativeLauncher(environment, work) if is_native else msvc.WineLauncher(environment, work)


def is_cross(build: Build) -> bool:
    """Whether the backend runs on a Python for another platform than the wheel's."""
    foreign = build.target.platform is not host_target().platform
    return build.toolchain is Toolchain.ZIG or (build.toolchain is Toolchain.MINGW and foreign)


def require_toolchain(build: Build) -> None:
    """Raises MissingToolError unless this machine can make the build."""
    host, target, toolchain = host_target(), build.target, build.toolchain
    if toolchain not in TOOLCHAINS_FOR[target.platform]:
        choices = " or ".join(TOOLCHAINS_FOR[target.platform])
        raise MissingToolError(f"{toolchain} does not build for {target.platform}", f"Choose --toolchain {choices}.")
    has_other_libc = target.platform is Platform.LINUX and target.libc != host.libc
    if target.implementation or has_other_libc or (target.abi_flags and is_cross(build)):
        hint = 'Set builder = "cibuildwheel" in [tool.coimport], or build it on such a machine.'
        raise MissingToolError(f"the host builder cannot build for {target} on this machine", hint)
    if is_cross(build):
        _require_cross_compiler(build)
    elif toolchain is Toolchain.MSVC and can_emulate(target):
        msvc.find_copy()
        if obstacle := cannot_run(target):
            raise obstacle
    elif (target.platform, target.arch) != (host.platform, host.arch):
        other_way = " `--toolchain zig` makes a test wheel here." if target.platform is Platform.MACOS else ""
        raise _not_on_this_machine(build, other_way)
    elif toolchain is Toolchain.MSVC:
        msvc.find_visual_studio(target.arch)
    else:
        find_compilers(toolchain)


def _require_cross_compiler(build: Build) -> None:
    target = build.target
    if host_target().platform is Platform.WINDOWS or (build.toolchain is Toolchain.MINGW and target.arch != "x86_64"):
        raise _not_on_this_machine(build)
    if build.toolchain is Toolchain.ZIG:
        find_zig()
    else:
        find_compilers(build.toolchain)
    if not importlib.util.find_spec("rattler"):
        raise MissingToolError(f"Python's headers for {target.platform} {target.arch} need py-rattler", EXTRA_HINT)


def _not_on_this_machine(build: Build, other_way: str = "") -> MissingToolError:
    where = f"{build.target.platform} {build.target.arch}"
    message = f"{build.toolchain} cannot build for {where} on this machine"
    return MissingToolError(message, f"Run it on {where}.{other_way}")


def toolchain_variables(build: Build, folder: Path) -> dict[str, str]:
    """Returns the variables that select the toolchain. `folder` takes any file that they need."""
    if build.toolchain is Toolchain.MSVC:
        if can_emulate(build.target):
            return msvc.find_copy().variables()
        return msvc.host_build_variables(build.target.arch)
    if build.toolchain is Toolchain.ZIG:
        return cross_variables(build.target, zig_compilers(build.target, folder), folder)
    compilers = find_compilers(build.toolchain)
    if build.toolchain is not Toolchain.MINGW:
        return {"CC": compilers.c, "CXX": compilers.cxx, **_for_one_cpu(build.target)}
    compilers = Compilers(f"{compilers.c} {_MINGW_FLAGS}", f"{compilers.cxx} {_MINGW_FLAGS}")
    if is_cross(build):
        return cross_variables(build.target, compilers, folder)
    (folder / "mingw.cfg").write_text("[build]\ncompiler = mingw32\n", "utf-8")
    chosen = {"CMAKE_GENERATOR": "Ninja", "DIST_EXTRA_CONFIG": str(folder / "mingw.cfg")}
    return {"CC": compilers.c, "CXX": compilers.cxx, **chosen}


def _for_one_cpu(target: Target) -> dict[str, str]:
    """With python.org's Python, which GitHub's runners have, setuptools would make every macOS wheel universal2."""
    if target.platform is not Platform.MACOS or {"ARCHFLAGS", "_PYTHON_HOST_PLATFORM"} & os.environ.keys():
        return {}
    version = os.environ.get("MACOSX_DEPLOYMENT_TARGET") or _OLDEST_MACOS[target.arch]
    if "." not in version:
        version += ".0"
    return {"ARCHFLAGS": f"-arch {target.arch}", "_PYTHON_HOST_PLATFORM": f"macosx-{version}-{target.arch}"}
