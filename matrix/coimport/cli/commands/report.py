"""`coimport report`: saved results in another format."""

import argparse
import pkgutil
import re
import sys
from pathlib import Path

from coimport.errors import UsageError

# name -> its renderer and its file suffixes
FORMATS = {
    "markdown": ("coimport.report.markdown:render_markdown", (".md", ".markdown")),
    "junit": ("coimport.report.junit:render_junit", (".xml",)),
    "html": ("coimport.report.html:render_html", (".html", ".htm")),
}
_REPORT = re.compile(
    rb'## coimport |<\?xml[^>]*>\s*<testsuites name="coimport"|<!doctype html>.*<title>coimport ', re.S
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="DIR_OR_JSON", help="a run's --out folder, or a --json file")
    parser.add_argument("--format", choices=FORMATS, help="default: by the suffix of --out, or else as in a terminal")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    parser.epilog = "Exits 0 once the report is written, whatever its verdict."


def run(arguments: argparse.Namespace) -> int:
    from coimport.cli.output import show_result
    from coimport.release.results import load_result
    from coimport.support.files import write_text
    from coimport.support.ownership import require_replaceable

    out: Path | None = arguments.out
    name = arguments.format or (out and _format_of(out))
    result = load_result(arguments.source)
    if not name:
        show_result(result)
        return 0
    text = pkgutil.resolve_name(FORMATS[name][0])(result)
    if out is None:
        sys.stdout.buffer.write(text.encode())
    elif out.is_dir() or (out.exists() and out.samefile(arguments.source)):
        raise UsageError(f"--out {out} is a folder, or the file being read", "Name a new file, such as report.html.")
    else:
        require_replaceable(out, "--out", _REPORT)
        write_text(out, text)
    return 0


def _format_of(out: Path) -> str:
    for name, (_, suffixes) in FORMATS.items():
        if out.suffix.lower() in suffixes:
            return name
    raise UsageError(f"cannot tell the format from the name {out}", "Add --format, or end it in .md, .xml or .html.")
