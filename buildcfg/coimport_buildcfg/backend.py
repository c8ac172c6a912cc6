"""A build back end that sets up the isolation, and then hands over to the project's own."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coimport_buildcfg import for_cmake, for_meson, for_setuptools
from coimport_buildcfg.request import PACKAGE, Request
from coimport_buildcfg.survey import attach_survey

BUILD_FOLDER_VARIABLE = "COIMPORT_BUILD_FOLDER"


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    hook = getattr(_real_backend(Request.load()), "get_requires_for_build_wheel", None)
    return list(hook(config_settings)) if hook else []


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    request, source, settings = Request.load(), Path.cwd(), dict(config_settings or {})
    backend = _real_backend(request)
    with _build_folder() as folder:
        os.environ["SKBUILD_BUILD_DIR"] = str(folder)  # so that a folder left by an earlier build is never used
        for_cmake.prepare()
        if request.backend == "mesonpy" or (request.backend_path and importlib.util.find_spec("mesonpy")):
            settings.pop("builddir", None)
            settings["build-dir"] = str(folder)
            for_meson.prepare(folder, request)
        elif "setuptools" in sys.modules or (request.backend_path and importlib.util.find_spec("setuptools")):
            for_setuptools.prepare(folder, request)
        name: str = backend.build_wheel(wheel_directory, settings or None)
        if request.survey:
            attach_survey(Path(wheel_directory, name), [folder, source])
    return name


def _real_backend(request: Request) -> Any:
    sys.path[:0] = [os.path.abspath(folder) for folder in request.backend_path]
    module, _, attributes = request.backend.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    return backend


@contextlib.contextmanager
def _build_folder() -> Iterator[Path]:
    if chosen := os.environ.get(BUILD_FOLDER_VARIABLE):
        yield Path(chosen)
    else:  # under cibuildwheel, where the whole copy is thrown away
        yield Path(tempfile.mkdtemp(prefix="b", dir=PACKAGE.parent))
