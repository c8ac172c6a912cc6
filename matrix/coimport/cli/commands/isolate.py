"""`coimport isolate`."""

import argparse
from pathlib import Path

from coimport.cli.output import report_result, showing_progress
from coimport.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", nargs="?", type=Path, default=Path(), metavar="PROJECT", help="default: .")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--apply", action="store_true", help="add the lines to the project's CMakeLists.txt")
    choice.add_argument("--function", action="store_true", help="print the CMake function coimport_isolate instead")
    parser.set_defaults(json=None)


def run(arguments: argparse.Namespace) -> int:
    from coimport.commands.build import Choices, build_project
    from coimport.commands.isolate import apply_lines, lines_for
    from coimport.model.findings import Severity, ranked
    from coimport.model.results import Result
    from coimport_buildcfg.request import PACKAGE

    if arguments.function:
        print((PACKAGE / "cmake" / "CoimportIsolate.cmake").read_text("utf-8"), end="")
        return 0
    if arguments.apply and not arguments.project.is_dir():
        raise UsageError(f"{arguments.project} is not a folder", "Name the project's folder.")
    # Only a built wheel knows each target's import name, and which modules must share an id.
    with showing_progress():
        subjects = build_project(arguments.project, Choices(builder="host"))
    findings = ranked(finding for built in subjects.values() for finding in built.findings)
    if any(finding.severity is Severity.ERROR for finding in findings):
        return report_result(Result("isolate", findings=findings), arguments)
    for project, built in subjects.items():
        if (lines := lines_for(project, built)) is None:
            print(f"# {built.distribution} has no pybind11 or nanobind module that needs an id")
        elif arguments.apply:
            print(f"{'updated' if apply_lines(lines) else 'unchanged'}: {lines.file}")
        else:
            print(f"# Add to {lines.file}:\n{lines.text}")
    return 0
