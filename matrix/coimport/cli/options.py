"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coimport.commands.selection import Selection

PLATFORMS = ("linux", "windows", "macos")
TOOLCHAINS = ("gcc", "clang", "msvc", "mingw", "zig")
BUILDERS = ("host", "cibuildwheel")
DEFAULT_OUT = Path("coimport-out")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the result as JSON")


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python", metavar="P", help="a Python version or path (default: the one running coimport)")
    parser.add_argument("--platform", choices=PLATFORMS, help="default: this machine's")


def selection_of(arguments: argparse.Namespace) -> "Selection":
    from coimport.commands.selection import Selection
    from coimport.model.targets import Platform

    platform = Platform(arguments.platform) if arguments.platform else None
    return Selection(tuple(arguments.items), tuple(arguments.files), arguments.env, arguments.python, platform)


def add_items(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("items", nargs="*", metavar="ITEM", help="a requirement, a wheel or a folder of wheels")
    parser.add_argument(
        "-r", "--requirement", dest="files", action="append", default=[], type=Path, metavar="FILE",
        help="a requirements file",
    )  # fmt: skip
    parser.add_argument("--env", metavar="PYTHON", help="use this interpreter's environment, unchanged")
    add_target(parser)


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, default=Path(), metavar="FILE", help="the config file or its folder (default: here)"
    )
