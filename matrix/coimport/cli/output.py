"""How a command shows its progress, its result and its errors."""

import argparse
import contextlib
import sys
from collections.abc import Iterator

from coimport.errors import CoimportError
from coimport.model.findings import Gap
from coimport.model.results import Result
from coimport.support import progress
from coimport.support.files import write_json


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    with progress.listening(lambda activity: print(activity, file=sys.stderr, flush=True)):
        yield


def report_result(result: Result, arguments: argparse.Namespace) -> int:
    for finding in result.findings:
        print(finding)
    print(result.incomplete, result.verdict)
    if arguments.json:
        write_json(arguments.json, result)
    return result.verdict.exit_code


def report_error(error: CoimportError, command: str, arguments: argparse.Namespace) -> int:
    print(f"{error.output}\nerror: {error.message}\n{error.hint}".strip(), file=sys.stderr)
    if getattr(arguments, "json", None):
        with contextlib.suppress(CoimportError):  # an older result must not stand in for this one
            write_json(arguments.json, Result(command, incomplete=(Gap.of(error),)))
    return error.exit_code
