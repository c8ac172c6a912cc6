"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coimport.commands.plan import PlanOptions
    from coimport.plan.selection import Selection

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
    from coimport.model.targets import Platform
    from coimport.plan.selection import Selection

    platform = Platform(arguments.platform) if arguments.platform else None
    return Selection(tuple(arguments.items), tuple(arguments.files), arguments.env, arguments.python, platform)


def add_items(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("items", nargs="*", metavar="ITEM", help="a requirement, a wheel or a folder of wheels")
    parser.add_argument(
        "-r", "--requirement", dest="files", action="append", default=[], type=Path, metavar="FILE",
        help="a requirements file, uv.lock, pylock.toml or poetry.lock",
    )  # fmt: skip
    parser.add_argument("--env", metavar="PYTHON", help="use this interpreter's environment, unchanged")
    add_target(parser)


def add_what_to_test(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--wheels", type=Path, metavar="DIR", help="take the wheels in DIR, and build nothing")
    source.add_argument(
        "--release", dest="releases", action="append", default=[], metavar="NAME[==VERSION]",
        help="take a release's files from the index, and build nothing (default version: the newest)",
    )  # fmt: skip
    parser.add_argument(
        "--peer", dest="peers", action="extend", nargs="+", default=[], metavar="REQUIREMENT",
        help="test beside these, in place of the config's peers",
    )  # fmt: skip
    parser.add_argument("--pre", action="store_true", help="also test beside the peers' pre-releases")
    parser.add_argument(
        "--no-tests", action="store_true",
        help="with --release: leave out `test-command` and `controls`, which may be newer than the release",
    )  # fmt: skip


def what_to_test(arguments: argparse.Namespace) -> "PlanOptions":
    from coimport.commands.plan import PlanOptions

    releases, peers = tuple(arguments.releases), tuple(arguments.peers)
    return PlanOptions(arguments.wheels, releases, peers, arguments.pre, arguments.no_tests)


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, default=Path(), metavar="FILE", help="the config file or its folder (default: here)"
    )
