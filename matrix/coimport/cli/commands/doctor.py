import argparse

from coimport.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--builder", choices=options.BUILDERS, help="default: the config's, or host")
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import show_rows, showing_progress
    from coimport.commands.doctor import abilities_of
    from coimport.config.load import load_project
    from coimport.model.findings import Verdict

    project = load_project(arguments.config, required=False)
    with showing_progress():
        abilities = abilities_of(project, arguments.builder or project.config.builder)
    rows = []
    for ability in abilities:
        state = "ready" if ability.ready else "not here"
        rows.append((ability.what, "blind" if ability.is_blind else state, ability.detail))
    show_rows(rows)
    is_blind = any(ability.is_blind for ability in abilities)
    return Verdict.INCOMPLETE.exit_code if is_blind else 0
