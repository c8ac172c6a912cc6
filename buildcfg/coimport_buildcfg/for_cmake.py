"""Isolation for CMake, under any backend that passes on `CMAKE_ARGS`.

`cmake/inject.cmake` lists the targets. Their install paths, and so their import names, exist only once CMake has
generated the build. So `main` runs as the build's first step, and writes the headers then.
"""

from __future__ import annotations

import os
import posixpath
import re
import shlex
import sys
from pathlib import Path

from coimport_buildcfg.request import PACKAGE, Request
from coimport_buildcfg.targets import BuildTarget, headers_for, import_name, is_extension, write_header

_INSTALL = re.compile(
    r'file\(INSTALL DESTINATION "([^"]*)" TYPE \w+ (?:[^()"]*RENAME "([^"]*)")?[^()"]*FILES\s+"(.*)"\)'
)
_SITE = re.compile(r"(?:.*/)?(?:platlib|purelib|site-packages|lib\.[\w.-]+)/(.*)")
_PREFIX = "${CMAKE_INSTALL_PREFIX}"


def prepare() -> None:
    # A -C script comes after the project's own -D options, so it can see which hooks those have taken.
    option = shlex.quote(f"-C{(PACKAGE / 'cmake' / 'hooks.cmake').as_posix()}")
    os.environ["CMAKE_ARGS"] = f"{os.environ.get('CMAKE_ARGS', '')} {option}".strip()
    os.environ["COIMPORT_PYTHON"] = Path(sys.executable).as_posix()
    os.environ["COIMPORT_SURVEY"] = "1" if Request.load().survey else "0"


def main(listing: Path) -> None:
    request = Request.load()
    installed = _install_paths(listing.parent.parent, request.install_dir)
    targets = []
    for line in listing.read_text("utf-8", "replace").splitlines():
        name, kind, file, links = line.split("\t")
        is_module = kind in ("MODULE_LIBRARY", "SHARED_LIBRARY") and is_extension(posixpath.basename(file))
        place = installed.get(file) or _below_site(file)
        module = import_name(place) if is_module and place else None
        targets.append(BuildTarget(name, is_module, module, links.split()))
    for name, text in headers_for(targets, request).items():
        write_header(listing.parent / f"{name}.h", text)


def assigned_tags(build: Path) -> dict[str, str]:
    """Read each target's tag from the headers that `main` left in a finished build."""
    tags = {}
    for header in sorted((build / "coimport").glob("*.h")):
        if define := re.search(r"#define NB_DOMAIN (\w+)", header.read_text("utf-8")):
            tags[header.stem] = define[1]
    return tags


def _install_paths(build: Path, install_dir: str) -> dict[str, str | None]:
    """Read each built file's path in the wheel from CMake's install scripts."""
    paths: dict[str, str | None] = {}
    for script in build.rglob("cmake_install.cmake"):
        for folder, renamed, file in _INSTALL.findall(script.read_text("utf-8", "replace")):
            path = f"{folder}/{renamed or posixpath.basename(file)}"
            if path.startswith(_PREFIX):
                paths[file] = posixpath.normpath(f"./{install_dir}/{path[len(_PREFIX) :]}")
            else:
                paths[file] = _below_site(posixpath.normpath(path))
    return paths


def _below_site(path: str) -> str | None:
    found = _SITE.fullmatch(path)
    return found[1] if found else None


if __name__ == "__main__":
    main(Path(sys.argv[1]))
