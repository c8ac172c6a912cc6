"""`coimport plan`"""

import argparse
import json
import os
from pathlib import Path

from coimport.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--github", action="store_true", help="print the GitHub Actions job matrix as JSON")
    parser.add_argument("--lock", type=Path, metavar="FILE", help="pin the cells and their peers' versions in FILE")
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import showing_progress
    from coimport.commands.plan import draft_plan, lock_plan
    from coimport.config.load import load_project
    from coimport.plan.jobs import job_matrix
    from coimport.plan.table import plan_table
    from coimport.support.files import write_json

    project = load_project(arguments.config)
    with showing_progress():
        plan = lock_plan(project, fresh=True) if arguments.lock else draft_plan(project)
    for path in filter(None, (arguments.lock, arguments.json)):
        write_json(path, plan)
    if not arguments.github:
        print(plan_table(plan))
        return 0
    matrix = json.dumps(job_matrix(plan.cells))
    print(matrix)
    if os.environ.get("GITHUB_OUTPUT"):
        from github_action_utils import set_output

        set_output("matrix", matrix)
    return 0
