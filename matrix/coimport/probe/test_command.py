"""Puts the project's folder into its `test-command`."""

import re

from coimport.model.targets import Platform


def with_project(command: str, platform: Platform) -> str:
    """`{project}` becomes a variable, quoted to suit its place, so that the shell never parses the path."""
    on_windows = platform is Platform.WINDOWS
    variable = "%COIMPORT_PROJECT%" if on_windows else "${COIMPORT_PROJECT}"
    spelt = {"": f'"{variable}"', '"': variable, "'": f"'\"{variable}\"'"}
    quotes, quote, line = ('"',) if on_windows else ('"', "'"), "", ""
    for piece in re.split(r"""(\{project\}|\\["']|["'])""", command):
        if piece in quotes and quote in ("", piece):
            quote = "" if quote else piece
        line += spelt[quote] if piece == "{project}" else piece
    return line
