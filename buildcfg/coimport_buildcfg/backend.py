"""A build backend that sets up the isolation, and then hands over to the project's own."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from coimport_buildcfg import for_cmake, for_meson, for_setuptools
from coimport_buildcfg.request import Request
from coimport_buildcfg.survey import attach_survey

BUILD_FOLDER_VARIABLE = "COIMPORT_BUILD_FOLDER"


def __getattr__(name: str) -> Any:
    """Every other hook is the project's own: a build's commands may run `pip install -e .`, say."""
    if not name.startswith(("build_", "get_requires_for_", "prepare_metadata_for_")):
        raise AttributeError(name)
    return getattr(_real_backend(Request.load()), name)


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    request, source, settings = Request.load(), Path.cwd(), dict(config_settings or {})
    backend = _real_backend(request)
    # Outside the sources, where no glob finds it. Only a container, which is thrown away, lacks the variable.
    folder = Path(os.environ.get(BUILD_FOLDER_VARIABLE) or tempfile.mkdtemp(prefix="b"))
    if not request.keeps_build_dir:
        os.environ["SKBUILD_BUILD_DIR"] = str(folder)
    for_cmake.prepare()
    if request.backend == "mesonpy" or (request.backend_path and importlib.util.find_spec("mesonpy")):
        own = settings.pop("builddir", None) or settings.get("build-dir")
        if own and request.keeps_build_dir:
            folder = source / own
        settings["build-dir"] = str(folder)
        for_meson.prepare(folder, request)
    elif "setuptools" in sys.modules or (request.backend_path and importlib.util.find_spec("setuptools")):
        for_setuptools.prepare(folder, request)
    name: str = backend.build_wheel(wheel_directory, settings or None)
    if request.survey:
        attach_survey(Path(wheel_directory, name), [folder, source])
    return name


def _real_backend(request: Request) -> Any:
    # Into the log. The front end would collect them, and show them in its own process.
    warnings.showwarning = lambda *what: print(warnings.formatwarning(*what[:4]), end="", file=sys.stderr)
    if "WINEPREFIX" in os.environ and "_winapi" in sys.modules:
        vars(sys.modules["_winapi"]).pop("CopyFile2", None)  # Wine 8 lacks it, and shutil can do without
    sys.path[:0] = [os.path.abspath(folder) for folder in request.backend_path]
    module, _, attributes = request.backend.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    return backend
