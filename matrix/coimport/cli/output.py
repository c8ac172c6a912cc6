"""How a command shows its progress, its result and its errors."""

import argparse
import contextlib
import dataclasses
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from coimport.errors import CoimportError
from coimport.model.codec import encode
from coimport.model.findings import Gap, Severity
from coimport.model.results import Result
from coimport.report import layout, terminal
from coimport.report.text import one_line
from coimport.report.tones import Tone
from coimport.support import progress
from coimport.support.files import write_json
from coimport.support.secrets import map_strings, without_secrets
from coimport.support.shell import shell_line

_WIDEST = 120
_FIRST_PROGRESS_LINES = 4
_SECONDS_BETWEEN_PROGRESS_LINES = 5.0
_LEFT_FOR_THE_REPORT: dict[str, Any] = {
    **dict.fromkeys(("observations", "timeline", "stacks", "suspects"), ()),
    **dict.fromkeys(("python_stack", "output", "maintainers", "reproduce"), ""),
    **dict.fromkeys(("order", "phase")),
}


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    with (
        _spinner() if _is_terminal(sys.stderr) else _progress_log() as show,
        progress.listening(show),
        progress.following(_EarlyAnswers().show),
    ):
        yield


class _EarlyAnswers:
    """Prints each error and each remedy once, as soon as it is known. The report at the end has them in full."""

    def __init__(self) -> None:
        self._shown: set[object] = set()

    def show(self, known: Result) -> None:
        if known.incomplete:
            return  # its findings may yet change
        for finding in known.findings:
            if finding.severity is Severity.ERROR and self._is_new((finding.rule, finding.culprits[:1])):
                brief = dataclasses.replace(finding, **_LEFT_FOR_THE_REPORT)
                _write([*terminal.finding_lines(brief, _width()), []], sys.stderr)
        for remedy in known.remedies:
            if remedy.written and self._is_new(remedy):
                _write([[(one_line(without_secrets(f"wrote {remedy.file}: {remedy.detail}")), "")]], sys.stderr)

    def _is_new(self, answer: object) -> bool:
        is_new = answer not in self._shown
        self._shown.add(answer)
        return is_new


@contextlib.contextmanager
def reporting_if_interrupted(arguments: argparse.Namespace) -> Iterator[None]:
    """On Ctrl-C, show and save the last result that the command shared."""
    shared: list[Result] = []
    try:
        with progress.following(shared.append):
            yield
    except KeyboardInterrupt:
        if shared:
            gaps = shared[-1].incomplete or (Gap("interrupted before the end", "Run it again for the rest."),)
            report_result(dataclasses.replace(shared[-1], incomplete=gaps), arguments)
        raise


@contextlib.contextmanager
def showing_commands() -> Iterator[None]:
    """Python's audit event sees every child, whichever code starts it."""
    is_on = True

    def show(event: str, arguments: tuple[Any, ...]) -> None:
        if is_on and event == "subprocess.Popen":
            command = arguments[1]
            line = command if isinstance(command, str) else shell_line([os.fsdecode(word) for word in command])
            _write([[(f"$ {one_line(line)}", "dim")]], sys.stderr)

    sys.addaudithook(show)
    try:
        yield
    finally:
        is_on = False  # a hook cannot be removed


def report_result(result: Result, arguments: argparse.Namespace) -> int:
    if getattr(arguments, "json", None):
        try:
            _save(result, arguments.json)
        except CoimportError as error:  # the findings are still worth showing
            result = dataclasses.replace(result, incomplete=(*result.incomplete, Gap.of(error)))
    show_result(result)
    if _in_github_actions():
        _publish(result)
    return result.verdict.exit_code


def show_result(result: Result) -> None:
    overview = terminal.overview_lines(result, _width())
    if overview and _in_github_actions():
        from coimport.report import github

        with github.folded(f"coimport {result.command}: what was tried"):
            _write(overview, sys.stdout)
    else:
        _write(overview, sys.stdout)
    _write(terminal.outcome_lines(result, _width()), sys.stdout)


def show_text(text: str) -> None:
    _write([line for part in text.split("\n") for line in layout.hanging([], part, _width())], sys.stdout)


def show_rows(rows: Sequence[Sequence[str]]) -> None:
    _write(layout.columns([[(text, "") for text in row] for row in rows], _width()), sys.stdout)


def report_error(error: CoimportError, command: str, arguments: argparse.Namespace) -> int:
    result = Result(command, incomplete=(Gap.of(error),))
    _write(terminal.gap_lines(Gap.of(error), sys.maxsize, "error", Tone.BAD), sys.stderr)
    if getattr(arguments, "json", None):
        save_error(error, command, arguments.json)
    if _in_github_actions():
        _publish(result)
    return error.exit_code


def save_error(error: CoimportError, command: str, path: Path) -> None:
    with contextlib.suppress(CoimportError):
        _save(Result(command, incomplete=(Gap.of(error),)), path)


def _save(result: Result, path: Path) -> None:
    write_json(path, map_strings(encode(result), without_secrets))


def _publish(result: Result) -> None:
    from coimport.report import github

    github.publish(result)


def _write(lines: Sequence[layout.Line], stream: TextIO) -> None:
    try:
        layout.write(lines, stream, colour=_is_terminal(stream))
    except BrokenPipeError:  # `| head` has seen enough; the exit code must still be the verdict's
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextlib.contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    spinner = SpinnerColumn("dots" if console.encoding.startswith("utf") else "line")
    parts = (spinner, TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*parts, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task("starting", total=None)
        yield lambda activity: display.update(task, description=one_line(activity))


@contextlib.contextmanager
def _progress_log() -> Iterator[Callable[[str], None]]:
    """A log gets the first few activities, and after that one now and then."""
    lock, shown = threading.Lock(), dict[str, float]()

    def show(activity: str) -> None:
        with lock:
            is_due = time.monotonic() - max(shown.values(), default=0) >= _SECONDS_BETWEEN_PROGRESS_LINES
            if activity not in shown and (len(shown) < _FIRST_PROGRESS_LINES or is_due):
                shown[activity] = time.monotonic()
                _write([[(one_line(activity), "")]], sys.stderr)

    yield show


def _width() -> int:
    return min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _in_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"
