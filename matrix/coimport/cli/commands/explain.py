import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE", help="default: list the rules")


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import show_rows, show_text
    from coimport.rules import read_rule, rule_names

    if arguments.rule is None:
        show_rows([(name, read_rule(name).summary) for name in rule_names()])
        return 0
    rule = read_rule(arguments.rule)
    show_text(f"{rule.name}: {rule.summary}\n\n{rule.mechanism}\n")
    show_rows([(label.lower(), text) for label, text in rule.sections.items()])
    return 0
