import argparse
from pathlib import Path

from coimport.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_what_to_test(parser)
    parser.add_argument(
        "--cell", dest="cells", action="append", default=[], metavar="GLOB",
        help="cells or jobs that must run (default: what can run here; if it builds, one Python per platform)",
    )  # fmt: skip
    parser.add_argument("--all", action="store_true", help="build and test every Python")
    parser.add_argument("--plan", type=Path, metavar="FILE", help="follow a plan from `coimport plan --lock`")
    parser.add_argument("--builder", choices=options.BUILDERS, help="default: the config's, or host")
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"default: {options.DEFAULT_OUT}")
    parser.add_argument(
        "--no-isolate", action="store_true", help="build the subjects without isolation; `gate` blocks the result"
    )
    parser.add_argument(
        "--artifact", dest="artifacts", action="append", default=[], type=Path, metavar="FILE",
        help="another file of the release, such as the sdist, to bind to the evidence",
    )  # fmt: skip
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import report_result, showing_progress
    from coimport.commands.run import RunOptions, run_matrix
    from coimport.config.load import load_project

    chosen = RunOptions(
        out=arguments.out or options.DEFAULT_OUT,
        what=options.what_to_test(arguments),
        cells=tuple(arguments.cells),
        every_python=arguments.all,
        plan=arguments.plan,
        builder=arguments.builder,
        isolate=not arguments.no_isolate,
        artifacts=tuple(arguments.artifacts),
    )
    with showing_progress():
        needs_config = chosen.what.builds and not chosen.plan  # a plan may be for a release
        result = run_matrix(load_project(arguments.config, required=needs_config, upward=True), chosen)
    return report_result(result, arguments)
