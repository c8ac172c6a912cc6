"""`coimport build`."""

import argparse
from pathlib import Path

from coimport.cli import options
from coimport.cli.output import report_result, showing_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "project", nargs="?", type=Path, default=Path(), metavar="PROJECT", help="a folder or an sdist (default: .)"
    )
    parser.add_argument("--out", type=Path, default=Path("dist"), metavar="DIR", help="for the wheels (default: dist)")
    parser.add_argument("--no-isolate", action="store_true", help="leave every module with its default id")
    options.add_target(parser)
    parser.add_argument("--toolchain", choices=options.TOOLCHAINS, help="default: the platform's usual one")
    parser.add_argument("--builder", choices=options.BUILDERS, help="default: the config's, or else host")
    parser.add_argument(
        "-C", "--config-setting", dest="settings", action="append", default=[], metavar="KEY=VALUE",
        help="a setting for the project's build backend",
    )  # fmt: skip
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from coimport.commands.build import Choices, build_wheels
    from coimport.model.targets import Platform, Toolchain

    choices = Choices(
        python=arguments.python,
        platform=arguments.platform and Platform(arguments.platform),
        toolchain=arguments.toolchain and Toolchain(arguments.toolchain),
        builder=arguments.builder,
        isolate=not arguments.no_isolate,
        config_settings=dict(setting.partition("=")[::2] for setting in arguments.settings),
    )
    with showing_progress():
        result = build_wheels(arguments.project, arguments.out, choices)
    return report_result(result, arguments)
