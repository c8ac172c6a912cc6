import argparse

from coimport.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_items(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import report_result, showing_progress
    from coimport.commands.scan import scan

    with showing_progress():
        result = scan(options.selection_of(arguments))
    return report_result(result, arguments)
