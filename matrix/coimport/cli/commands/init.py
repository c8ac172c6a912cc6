"""`coimport init`"""

import argparse
import os
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", nargs="?", type=Path, default=Path(), metavar="PROJECT", help="default: here")
    parser.add_argument(
        "--source", metavar="URL", help="where the workflow installs coimport from (default: this copy's git URL)"
    )
    parser.add_argument("--publish", action="store_true", help="also write a job that uploads each release to PyPI")


def run(arguments: argparse.Namespace) -> int:
    from coimport.adopt.edits import apply
    from coimport.adopt.origin import installed_from, requirement_for
    from coimport.adopt.scaffold import scaffold

    source = arguments.source if arguments.source is not None else installed_from()
    requirement = None if source is None else requirement_for(source)
    root = arguments.project.resolve()
    edits, next_step = scaffold(root, requirement, publish=arguments.publish)
    for edit in edits:
        apply(edit)
        print(f"{os.path.relpath(edit.path, root)}: {edit.summary}")
    for edit in edits:
        if edit.next_step:
            print(f"\n{edit.next_step}")
    if all(edit.content is None for edit in edits):
        print("\nNothing was changed.")
        return 0
    if requirement and "file://" in requirement:
        print("\nwarning: GitHub's runners cannot reach a file:// URL. Set COIMPORT_REQUIREMENT in the workflow.")
    print(f"\n{next_step}")
    return 0
