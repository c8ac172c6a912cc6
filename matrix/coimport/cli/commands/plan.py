"""`coimport plan`"""

import argparse
import json
import os
import sys
from pathlib import Path

from coimport.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_what_to_test(parser)
    parser.add_argument("--github", action="store_true", help="print the GitHub Actions job matrix as JSON")
    parser.add_argument("--lock", type=Path, metavar="FILE", help="pin the cells and their peers' versions in FILE")
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import showing_progress
    from coimport.commands.plan import make_plan
    from coimport.config.load import load_project
    from coimport.plan.jobs import job_matrix
    from coimport.plan.overrides import with_overrides
    from coimport.plan.peer_ranges import spans_a_range
    from coimport.plan.remarks import builds_left_out, plan_notes
    from coimport.plan.table import plan_table
    from coimport.support.files import write_json

    what = options.what_to_test(arguments)
    project = load_project(arguments.config, required=what.builds, upward=True)
    with showing_progress():
        plan = make_plan(project, what, lock=bool(arguments.lock), fresh=True)
    project = with_overrides(project, plan.overrides)
    for path in filter(None, (arguments.lock, arguments.json)):
        write_json(path, plan)

    matrix = json.dumps(job_matrix(plan.cells, project.config))
    print(matrix if arguments.github else plan_table(plan), flush=True)
    for finding in builds_left_out(plan, project):
        print(f"warning: {finding.message}\n  To fix it, {finding.maintainers}.", file=sys.stderr)
    for note in plan_notes(plan, project):
        print(f"note: {note}", file=sys.stderr)
    if not arguments.lock and any(spans_a_range(cell, project, plan.files) for cell in plan.cells):
        print("note: The cells for older releases of the peers are added by --lock, and by `run`.", file=sys.stderr)
    if arguments.github and os.environ.get("GITHUB_OUTPUT"):
        from github_action_utils import set_output

        set_output("matrix", matrix)
    return 0
