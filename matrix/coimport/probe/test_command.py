"""Prepares a project's `test-command`."""

import re

from coimport.hosts.base import Host

_PIECES = re.compile(r"""(\{project\}|\\["']|["'])""")


def with_project(command: str, host: Host) -> str:
    """Turns `{project}` into a variable, quoted to suit its place, so that the shell never parses the path."""
    variable = host.shell_variable("COIMPORT_PROJECT")
    inside = {"": f'"{variable}"', '"': variable, "'": f"'\"{variable}\"'"}
    open_quote, line = "", ""
    for piece in _PIECES.split(command):
        if piece in host.shell_quotes and not open_quote:
            open_quote = piece
        elif piece == open_quote:
            open_quote = ""
        line += inside[open_quote] if piece == "{project}" else piece
    return line
