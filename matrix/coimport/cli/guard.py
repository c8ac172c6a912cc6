"""What holds for every command, however it ends."""

import argparse
import contextlib
import re
import traceback
from pathlib import Path

from coimport.cli import output
from coimport.errors import CoimportError, IncompleteError
from coimport.support.files import is_stream
from coimport.support.ownership import require_replaceable

_RESULT = re.compile(rb'\s*\{(?=.*"schema": ?\d)(?=.*"verdict": ?"(pass|fail|incomplete)")', re.DOTALL)
_RESULT_OR_PLAN = re.compile(_RESULT.pattern + rb'|\s*\{\s*"schema": ?\d+,\s*"config_digest"', re.DOTALL)


def run_guarded(command: str, arguments: argparse.Namespace) -> int:
    try:
        _claim_json(command, arguments)
        with (
            output.reporting_if_interrupted(arguments),
            output.showing_commands() if arguments.verbose else contextlib.nullcontext(),
        ):
            return int(arguments.handler(arguments))
    except CoimportError as error:
        failure = error
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        hint = "Check the path, its permissions and free space."
        failure = IncompleteError(f"{error.strerror or error}{where}", hint)
    except MemoryError:
        failure = IncompleteError("out of memory", "Try fewer packages at once.")
    except Exception as error:
        failure = _internal(error, is_verbose=arguments.verbose)
    return output.report_error(failure, command, arguments)


def _claim_json(command: str, arguments: argparse.Namespace) -> None:
    """An earlier pass must not stand in for this run, even if it is killed."""
    path: Path | None = getattr(arguments, "json", None)
    if path is None:
        return
    arguments.json = None  # so that a refusal is not written there either
    require_replaceable(path, "--json", _RESULT_OR_PLAN if command == "plan" else _RESULT)
    arguments.json = path
    if path.is_file() and not is_stream(path):
        output.save_error(IncompleteError(f"coimport {command} did not finish", "Run it again."), command, path)


def _internal(error: Exception, *, is_verbose: bool) -> IncompleteError:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = f"internal error: {type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
    hint = "This is a bug in coimport. Please report it, with the output of the same command with --verbose."
    return IncompleteError(message, hint, traceback.format_exc() if is_verbose else "")
