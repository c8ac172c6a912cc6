import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["size", "prune"], default="size", help="default: size")
    parser.add_argument(
        "--older-than", type=float, default=0, metavar="DAYS", help="keep what was used in the last DAYS"
    )


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import show_rows, show_text
    from coimport.support import cache, cache_upkeep

    if arguments.action == "prune":
        show_text(f"Freed {_megabytes(cache_upkeep.prune(arguments.older_than))}.")
    sizes = cache_upkeep.sizes()
    show_text(str(cache.root()))
    show_rows([(kind, _megabytes(size)) for kind, size in (*sizes.items(), ("total", sum(sizes.values())))])
    return 0


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
