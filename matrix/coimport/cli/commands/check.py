import argparse
from pathlib import Path

from coimport.cli import options
from coimport.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "This installs the packages and runs their code. `coimport scan` only reads them."
    options.add_items(parser)

    def repeatable(flag: str, dest: str, metavar: str, text: str) -> None:
        parser.add_argument(flag, dest=dest, action="append", default=[], metavar=metavar, help=text)

    repeatable("--import", "imports", "MODULE", "a module to test (default: found in the items)")
    repeatable("--exercise", "exercises", "MODULE=FILE", "run FILE after the imports, wherever MODULE is one of them")
    repeatable("--preload", "preload", "LIBRARY", "load a shared library first, as a host program might")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="runs of each scenario (default: 1)")
    parser.add_argument(
        "--timeout", type=float, default=60, metavar="SECONDS", help="call a process hung after this long (default: 60)"
    )
    parser.add_argument(
        "--ending", dest="endings", action="append", default=[], choices=["daemon-thread"],
        help="also end with each exercise still running in a daemon thread, which even healthy wheels die of",
    )  # fmt: skip
    repeatable("--unload", "unload", "LIBRARY", "also open and close this plain library, such as a plugin")
    parser.add_argument("--contracts", action="store_true", help="also try the peers on inputs known to crash them")
    repeatable("--model", "models", "FILE", "an ONNX model of your own, for the contracts")
    repeatable("--profile", "profiles", "FILE", "a peer profile of your own")
    search = parser.add_mutually_exclusive_group()
    search.add_argument("--vary", metavar="NAME", help="find which releases of this package work with the rest")
    search.add_argument("--since", type=Path, metavar="OLD", help="find which change from this file to -r broke it")
    parser.add_argument("--fix", type=Path, metavar="DIR", help="write each fix that is seen to work into DIR")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.checks.options import CheckOptions
    from coimport.cli.output import report_result, showing_progress
    from coimport.commands.check import check
    from coimport.model.scenarios import Ending

    chosen = CheckOptions(
        imports=tuple(arguments.imports),
        exercises=_exercises(arguments.exercises),
        preload=tuple(map(Path, arguments.preload)),
        repeat=arguments.repeat,
        timeout=arguments.timeout,
        endings=(*CheckOptions.endings, *map(Ending, arguments.endings)),
        unload=tuple(arguments.unload),
        contracts=arguments.contracts or bool(arguments.models),
        models=tuple(map(Path, arguments.models)),
        profiles=tuple(map(Path, arguments.profiles)),
        fix=arguments.fix,
    )
    with showing_progress():
        if arguments.vary:
            from coimport.commands.vary import vary

            result = vary(options.selection_of(arguments), chosen, arguments.vary)
        elif arguments.since:
            from coimport.commands.since import since

            result = since(options.selection_of(arguments), chosen, arguments.since)
        else:
            result = check(options.selection_of(arguments), chosen)
    return report_result(result, arguments)


def _exercises(given: list[str]) -> dict[str, Path]:
    exercises = {}
    for pair in given:
        module, _, path = pair.partition("=")
        if not path or module in exercises:
            raise UsageError(f"cannot use --exercise {pair}", "Give one MODULE=FILE for each module.")
        exercises[module] = Path(path)
    return exercises
