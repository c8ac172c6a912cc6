"""The command line. The only layer that exits."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from coimport import __version__

COMMANDS = {
    "why": "run a command that dies, and find the package at fault",
    "check": "install packages, import them together, and name the file at fault",
    "scan": "look for clashes in wheels or an environment without running them",
    "run": "test this project's wheels, or a folder of wheels, beside other packages",
    "build": "build a project's wheel with its modules isolated",
    "plan": "list what `run` will test, or lock it with the peers' versions",
    "gate": "decide from the results of `run` whether the wheels may be published",
    "report": "turn saved results into Markdown, JUnit XML or HTML",
    "init": "add the config table, the nox session and the workflow to a project",
    "isolate": "give built wheels their own pybind11 ids, or print build settings that do",
    "doctor": "say which platforms this machine can test, and what the others need",
    "explain": "describe a rule",
    "cache": "show the cache's size, or prune it",
}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def build_parser(with_arguments: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="coimport",
        description="Find native Python packages that crash when one process imports them together.",
        epilog="A peer is a package that yours is tested beside. A cell is one Python on one platform. "
        "Exit codes: 0 pass; 1 fail; 2 wrong usage, config or input; 3 something could not be tested.",
    )
    parser.add_argument("--version", action="version", version=f"coimport {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in with_arguments:
            module = importlib.import_module(f"coimport.cli.commands.{name}")
            module.add_arguments(command)
            command.add_argument("-v", "--verbose", action="store_true", help="show each command that coimport runs")
            command.set_defaults(handler=module.run, parser=command)
    return parser


def run(argv: Sequence[str]) -> int:
    arguments, rest = build_parser(argv[:1]).parse_known_args(argv)
    if rest and arguments.command == "why":  # what follows its options belongs to the user's command
        arguments.parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # items on both sides of an option
        arguments = arguments.parser.parse_intermixed_args(argv[1:])
    from coimport.cli.guard import run_guarded

    return run_guarded(argv[0], arguments)


def _interrupt_once(*_: object) -> None:
    """nox and tox follow Ctrl-C with SIGTERM, which must not cut the clean-up short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def main() -> NoReturn:
    gc.set_threshold(100_000)  # imports and scans make many objects, and almost no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # GitHub reads a log as UTF-8, and on Windows a pipe gets the ANSI code page.
            stream.reconfigure(encoding="utf-8" if "GITHUB_ACTIONS" in os.environ else None, errors="backslashreplace")
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
