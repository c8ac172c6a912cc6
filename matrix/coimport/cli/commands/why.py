import argparse
import contextlib
import sys
from pathlib import Path

from coimport.cli import options

_RERUN = (
    "coimport: the command will now run again, several times, with its output hidden. "
    "If it has side effects, press Ctrl-C and use --once."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION]... -- COMMAND..."
    parser.epilog = "The command runs in your own environment and folder, several times if it fails."
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="call it hung after this long (default: never)"
    )
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="run it up to N times, until it fails")
    parser.add_argument("--once", action="store_true", help="only watch it once, and try no experiment")
    parser.add_argument("--fix", type=Path, metavar="DIR", help="write each fix that is seen to work into DIR")
    options.add_json(parser)
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the command, as you would type it"
    )


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import report_result, showing_progress
    from coimport.commands.why import WhyOptions, why

    words = arguments.words
    if words[:1] == ["--"]:
        words = words[1:]
    with contextlib.ExitStack() as stack:

        def before_rerun() -> None:
            print(_RERUN, file=sys.stderr, flush=True)
            stack.enter_context(showing_progress())

        result = why(
            words, WhyOptions(arguments.timeout, arguments.repeat, arguments.once, arguments.fix), before_rerun
        )
    return report_result(result, arguments)
