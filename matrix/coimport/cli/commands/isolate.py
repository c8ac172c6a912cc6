"""`coimport isolate`."""

import argparse
from pathlib import Path

from coimport.cli import options
from coimport.cli.output import report_result, showing_progress
from coimport.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, default=[Path()], metavar="WHEEL | PROJECT",
        help="wheels to give their own pybind11 ids, or a project to print build settings for (default: .)",
    )  # fmt: skip
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--out", type=Path, metavar="DIR", help="where to write the isolated wheels")
    choice.add_argument("--apply", action="store_true", help="add the settings to the project's CMakeLists.txt")
    choice.add_argument("--function", action="store_true", help="print the CMake function coimport_isolate instead")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.function:
        from coimport_buildcfg.request import PACKAGE

        print((PACKAGE / "cmake" / "CoimportIsolate.cmake").read_text("utf-8"), end="")
        return 0
    if arguments.out:
        from coimport.commands.isolate_wheels import isolate_wheels

        wheels = []
        for path in arguments.paths:
            wheels += sorted(path.glob("*.whl")) or [path]
        with showing_progress():
            result = isolate_wheels(wheels, arguments.out)
        return report_result(result, arguments)
    if len(arguments.paths) > 1 or arguments.paths[0].suffix == ".whl":
        raise UsageError("isolating wheels needs --out", "Add --out DIR, for the new wheels.")
    return _isolate_project(arguments.paths[0], arguments)


def _isolate_project(location: Path, arguments: argparse.Namespace) -> int:
    from coimport.commands.build import Choices, build_project
    from coimport.commands.isolate import apply_lines, lines_for
    from coimport.model.findings import ranked
    from coimport.model.results import Result
    from coimport.support.files import write_json

    if arguments.apply and not location.is_dir():
        raise UsageError(f"{location} is not a folder", "Name the project's folder.")
    # Only a built wheel knows each target's import name, and which modules must share an id.
    with showing_progress():
        subjects = build_project(location, Choices(builder="host"))
    result = Result("isolate", findings=ranked(finding for built in subjects.values() for finding in built.findings))
    if result.verdict.exit_code:
        return report_result(result, arguments)
    for project, built in subjects.items():
        if (lines := lines_for(project, built)) is None:
            print(f"# {built.distribution} has no pybind11 or nanobind module that needs an id")
        elif arguments.apply:
            print(f"{'updated' if apply_lines(lines) else 'unchanged'}: {lines.file}")
        else:
            print(f"# Add to {lines.file}:\n{lines.text}")
    if arguments.json:
        write_json(arguments.json, result)
    return 0
