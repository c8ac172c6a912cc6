"""`coimport gate`"""

import argparse
from pathlib import Path

from coimport.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="a run's folder, or several merged by copying")
    parser.add_argument("--publishable", action="store_true", help="also block a file that PyPI would refuse")
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import report_result
    from coimport.commands.gate import run_gate
    from coimport.config.load import load_project

    project = load_project(arguments.config, required=False, upward=True)
    return report_result(run_gate(arguments.directory, project, publishable=arguments.publishable), arguments)
