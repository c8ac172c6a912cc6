"""Runs a project's own tests with the peers imported first."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from coimport.hosts.base import Exit, Launch
from coimport.hosts.choose import host_for
from coimport.model.environments import Environment
from coimport.model.targets import Platform
from coimport.support import cache

# Python only prints an error from sitecustomize, and would then run the tests without the peers.
_IMPORT_FIRST = """\
try:
    for module in {modules!a}:
        __import__(module)
    open({mark!a}, 'w').close()
except BaseException:
    import os, traceback
    traceback.print_exc()
    os._exit(1)
"""


def run_test_command(
    command: str, project: Path, environment: Environment, peers: Sequence[str], timeout: float
) -> tuple[Exit, bool]:
    """How it ended, and whether any Python that it started imported the peers.

    It runs in an empty folder, so that it imports the installed wheel and not the sources.
    """
    host = host_for(environment)
    with tempfile.TemporaryDirectory(prefix="coimport-", ignore_cleanup_errors=True) as scratch:
        hook, folder, mark = Path(scratch, "hook"), Path(scratch, "tests"), Path(scratch, "imported")
        hook.mkdir()
        folder.mkdir()
        (hook / "sitecustomize.py").write_text(_IMPORT_FIRST.format(modules=list(peers), mark=host.path(mark)), "ascii")
        variables = {
            "PYTHONPATH": host.path(hook),
            "PYTHONPYCACHEPREFIX": host.path(cache.folder("bytecode")),
            "COIMPORT_PROJECT": host.path(project).replace("\\", "/"),
        }
        line = with_project(command, environment.interpreter.target.platform)
        return host.run(Launch(line, variables, folder, timeout)), mark.exists()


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
