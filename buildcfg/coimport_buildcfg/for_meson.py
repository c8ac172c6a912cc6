"""Isolation for meson-python. Meson has no way to give one target a flag from outside, so build.ninja is edited."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from coimport_buildcfg.request import Request
from coimport_buildcfg.targets import BuildTarget, compile_flags, headers_for, import_name, is_extension, write_header

_EDITED = "# edited by coimport\n"
_LINK = re.compile(r"^build ((?:\$.|[^$: ])+)[^:\n]*: (?:\w+_LINKER)\w* (.*)$", re.MULTILINE)
# An object file lies in its target's private folder, which is the target's file name plus ".p".
_COMPILE = re.compile(r"^build (.+?)\.p/.*: (?:obj)?cpp_(?:COMPILER|PCH)\w* .*\n(?: .*\n)*? ARGS =.*", re.MULTILINE)
_PATH = re.compile(r"(?:\$.|[^$ ])+")


def prepare(folder: Path, request: Request) -> None:
    """Edit build.ninja when the next child starts, since meson-python configures and compiles in one call."""

    def before_child(event: str, _: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" and (folder / "meson-info" / "intro-install_plan.json").is_file():
            text = (folder / "build.ninja").read_text("utf-8")
            if not text.startswith(_EDITED):
                (folder / "build.ninja").write_text(_EDITED + _isolated(text, folder, request), "utf-8")

    sys.addaudithook(before_child)


def _isolated(text: str, folder: Path, request: Request) -> str:
    headers = headers_for(_targets(text, folder), request)
    numbers = {name: number for number, name in enumerate(headers)}
    msvc = "deps = msvc" in text

    def with_header(statement: re.Match[str]) -> str:
        if statement[1] not in headers:
            return statement[0]
        header = Path(f"coimport-{numbers[statement[1]]}.h")
        write_header(folder / header, headers[statement[1]])
        flags = compile_flags(folder / header, msvc, request.survey)
        quoted = subprocess.list2cmdline(flags) if os.name == "nt" else " ".join(map(shlex.quote, flags))
        return f"{statement[0]} {quoted.replace('$', '$$')}"

    return _COMPILE.sub(with_header, text)


def _targets(text: str, folder: Path) -> list[BuildTarget]:
    plan = json.loads((folder / "meson-info" / "intro-install_plan.json").read_text("utf-8"))
    places = {os.path.realpath(file): entry["destination"] for file, entry in plan.get("targets", {}).items()}
    targets = []
    for output, inputs in _LINK.findall(text):
        root, _, place = places.get(os.path.realpath(folder / output.replace("$", "")), "").partition("}")
        is_module = is_extension(os.path.basename(output))
        module = import_name(place) if is_module and root in ("{py_platlib", "{py_purelib") else None
        # A shared library is linked through a file in its private folder, and so are borrowed objects.
        links = sorted({path.partition(".p/")[0] for path in _PATH.findall(inputs)})
        targets.append(BuildTarget(output, is_module, module, links))
    return targets
