import argparse

from coimport.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--builder", choices=options.BUILDERS, help="default: the config's, or host")
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import show_rows
    from coimport.commands.doctor import examine
    from coimport.config.load import load_project

    project = load_project(arguments.config, required=False)
    abilities = examine(project, arguments.builder or project.config.builder)
    show_rows([(each.what, "ready" if each.ready else "not here", each.detail) for each in abilities])
    return 0
