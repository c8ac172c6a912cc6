"""A finding as a bug report for the culprit's maintainers. It holds no path of the user's machine."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from coimport.model.codec import decode, encode
from coimport.model.findings import Finding
from coimport.model.results import System
from coimport.report import wording
from coimport.report.excerpts import stack_lines
from coimport.report.markdown import escaped, observations_table, prose
from coimport.report.text import output_tail, users_frames, visible
from coimport.support.secrets import map_strings, without_secrets

_ROOT = r"(?:file://|(?<![\w/\\.:)\]}*~<-]))(?:/?[A-Za-z]:[/\\]|~/|\\\\(?=\w)|/(?![/\d]|proc/|dev/|sys/))"
_PART = r"""[^\s/\\'"`:;,<>|]+"""
# A folder's name may hold spaces, but not a space and then a slash, which starts another path.
_FOLDERS = re.compile(rf"{_ROOT}[/\\]?(?:{_PART}(?: {_PART}){{0,4}}[/\\]{{1,2}})+")
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]+")


def upstream_report(finding: Finding, pins: Sequence[str], ran_on: System, script: str) -> str:
    """`script` is Python source that shows the fault once `pins` are installed."""
    finding = replace(finding, output=users_frames(finding.output), python_stack=users_frames(finding.python_stack))
    finding = decode(Finding, map_strings(encode(wording.readable(finding)), _without_paths))
    install = " ".join(f'"{pin}"' if re.search(r"[^\w.=+-]", pin) else pin for pin in map(_without_paths, pins))
    commands = f"pip install {install}\npython -c {_quoted(_without_paths(script).strip(), ran_on)}"
    files = [f"- {escaped(wording.owner_of(each))}: {escaped(each.file)}" for each in finding.culprits]
    sections = {
        "To reproduce": [_fenced(commands, "sh")],
        "What happens": [
            observations_table(finding),
            _fenced(output_tail(finding.output)),
            _fenced(visible(finding.python_stack)),
        ],
        "Cause": [
            prose(finding.mechanism),
            "\n".join(files),
            "\n".join(f"- Suspected, not proved: {escaped(each)}" for each in finding.suspects),
        ],
        "Suggested fix": [prose(finding.maintainers)],
        "Native stack": [_fenced(visible("\n".join(stack_lines(finding.stacks))))],
        "System": [escaped(wording.system_words(ran_on))],
    }
    blocks = [f"# {escaped(finding.message)}"]
    blocks += [block for title, parts in sections.items() if any(parts) for block in (f"## {title}", *parts) if block]
    return "\n\n".join(blocks) + "\n"


def _without_paths(text: str) -> str:
    """A path is cut to its place in site-packages, or else to its file's name."""

    def shorten(folders: re.Match[str]) -> str:
        *outside, inside = _INSTALLED.split(folders[0])
        return inside if outside else ""

    text = re.sub(rf"(?<!\w){re.escape(os.path.expanduser('~'))}(?<![/\\])(?![\w/\\-])", "~", without_secrets(text))
    return _FOLDERS.sub(shorten, text)


def _quoted(script: str, ran_on: System) -> str:
    if "windows" not in ran_on.system.lower():
        return shlex.quote(script)
    # One line, with nothing in it that cmd or PowerShell would expand.
    literal = re.sub(r"""["'%$`!]""", lambda found: f"\\x{ord(found[0]):02x}", script.encode("unicode_escape").decode())
    return f"\"exec('{literal}')\""


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}" if text.strip() else ""
