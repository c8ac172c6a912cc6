"""`coimport plan`"""

import argparse
import json
import os
import sys
from pathlib import Path

from coimport.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wheels", type=Path, metavar="DIR", help="make the cells from the wheels in DIR")
    parser.add_argument("--github", action="store_true", help="print the GitHub Actions job matrix as JSON")
    parser.add_argument("--lock", type=Path, metavar="FILE", help="pin the cells and their peers' versions in FILE")
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import showing_progress
    from coimport.commands.plan import draft_plan, lock_plan
    from coimport.config.load import load_project
    from coimport.plan.jobs import job_matrix
    from coimport.plan.remarks import builds_left_out, plan_notes
    from coimport.plan.table import plan_table
    from coimport.plan.wheelhouse import read_wheelhouse
    from coimport.support.files import write_json

    project = load_project(arguments.config, required=not arguments.wheels, upward=True)
    with showing_progress():
        files = read_wheelhouse(arguments.wheels) if arguments.wheels else ()
        plan = lock_plan(project, files, fresh=True) if arguments.lock else draft_plan(project, files)
    for path in filter(None, (arguments.lock, arguments.json)):
        write_json(path, plan)
    matrix = json.dumps(job_matrix(plan.cells))
    print(matrix if arguments.github else plan_table(plan), flush=True)
    for finding in builds_left_out(plan, project):
        print(f"warning: {finding.message}\n  To fix it, {finding.maintainers}.", file=sys.stderr)
    for note in plan_notes(plan, project):
        print(f"note: {note}", file=sys.stderr)
    if project.config.peer_versions in ("ends", "minors") and not arguments.lock:
        print("note: The cells for older releases of the peers are added by --lock, and by `run`.", file=sys.stderr)
    if arguments.github and os.environ.get("GITHUB_OUTPUT"):
        from github_action_utils import set_output

        set_output("matrix", matrix)
    return 0
