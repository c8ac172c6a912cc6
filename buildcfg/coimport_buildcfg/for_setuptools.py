"""Isolation for setuptools. It acts as each target is about to compile, after the project has set its own flags."""

from __future__ import annotations

import copy
import dataclasses
import importlib
import json
import os
from pathlib import Path
from typing import Any

from coimport_buildcfg.request import PACKAGE, Request
from coimport_buildcfg.targets import BuildTarget, compile_flags, headers_for, write_header

CROSS_VARIABLE = "COIMPORT_CROSS"  # in a cross build: the target Python's headers, and how to link to it


def prepare(folder: Path, request: Request) -> None:
    """Wrap the methods through which setuptools compiles, so that each target gets its header."""
    distribution_class = importlib.import_module("setuptools").Distribution
    build_ext = importlib.import_module("distutils.command.build_ext").build_ext
    build_clib = importlib.import_module("setuptools.command.build_clib").build_clib
    run_command, build_extension = distribution_class.run_command, build_ext.build_extension
    build_libraries = build_clib.build_libraries
    compiled: set[str] = set()

    def run_named_command(self: Any, command: str) -> None:
        # Only now is the name known, if setup.py holds it. A CMake that setup.py starts reads it from the request.
        policy = dataclasses.replace(request.policy, distribution=self.get_name())
        dataclasses.replace(request, policy=policy).save()
        run_command(self, command)

    def build_isolated_extension(self: Any, extension: Any) -> None:
        extension.extra_compile_args = _extended(extension.extra_compile_args, _flags(self, extension.name, folder))
        if cross := json.loads(os.environ.get(CROSS_VARIABLE, "{}")):
            extension.include_dirs = [cross["include"], *extension.include_dirs]
            extension.extra_link_args = [*extension.extra_link_args, *cross["link"]]
        if compiled.intersection(extension.sources):  # or both modules would link one object file, with one id
            self = copy.copy(self)
            self.build_temp = os.path.join(self.build_temp, extension.name)
        compiled.update(extension.sources)
        build_extension(self, extension)

    def build_isolated_libraries(self: Any, libraries: Any) -> None:
        for name, info in libraries:
            info["cflags"] = _extended(info.get("cflags"), _flags(self, f"library-{name}", folder))
        build_libraries(self, libraries)

    distribution_class.run_command = run_named_command
    build_ext.build_extension = build_isolated_extension
    build_clib.build_libraries = build_isolated_libraries
    os.environ.setdefault("CMAKE_TOOLCHAIN_FILE", (PACKAGE / "cmake" / "toolchain.cmake").as_posix())
    # A setup.py often splits CMAKE_ARGS at spaces, and keeps the quotes.
    if os.environ["CMAKE_ARGS"].endswith("'"):
        os.environ["CMAKE_ARGS"] = os.environ["CMAKE_ARGS"].rpartition("'-C")[0]


def _flags(command: Any, target: str, folder: Path) -> list[str]:
    request, distribution = Request.load(), command.distribution
    libraries = [f"library-{name}" for name, _ in distribution.libraries or ()]
    full_name = distribution.get_command_obj("build_ext").get_ext_fullname
    names = {extension.name for extension in distribution.ext_modules or ()} | ({target} - set(libraries))
    targets = [BuildTarget(name, True, full_name(name).replace("/", "."), libraries) for name in sorted(names)]
    targets += [BuildTarget(name, False) for name in libraries]
    header = folder / "coimport" / f"{target}.h"
    write_header(header, headers_for(targets, request)[target])
    return compile_flags(header, command.compiler.compiler_type == "msvc", request.survey)


def _extended(arguments: Any, flags: list[str]) -> Any:
    if isinstance(arguments, dict):  # PyTorch's extensions keep one list for each compiler
        return {**arguments, "cxx": [*arguments.get("cxx", ()), *flags]}
    return [*(arguments or ()), *flags]
