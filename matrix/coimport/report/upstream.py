"""A finding as a bug report for the culprit's maintainers. It holds no path of the user's machine."""

import os
import re
import shlex
from dataclasses import dataclass, replace

from coimport.model.codec import decode, encode
from coimport.model.findings import Finding
from coimport.model.results import System
from coimport.report.excerpts import stack_lines
from coimport.report.markdown import escaped, observations_table, prose
from coimport.report.text import output_tail, users_frames, visible
from coimport.report.wording.findings import owner_of, readable
from coimport.report.wording.summary import system_words
from coimport.support.secrets import map_strings, without_secrets
from coimport.support.words import count

_ROOT = r"(?:file://|(?<![\w/\\.:)\]}*~<-]))(?:/?[A-Za-z]:[/\\]|~/|\\\\(?=\w)|/(?![/\d]|proc/|dev/|sys/))"
_PART = r"""[^\s/\\'"`:;,<>|]+"""
# A folder's name may hold spaces, but not a space and then a slash, which starts another path.
_FOLDERS = re.compile(rf"{_ROOT}[/\\]?(?:{_PART}(?: {_PART}){{0,4}}[/\\]{{1,2}})+")
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]+")


@dataclass(frozen=True)
class Reproduction:
    """An install line and a script, and what came of running them in a fresh environment."""

    pins: tuple[str, ...]  # requirements, and paths of wheels
    script: str
    runs: int = 0
    has_failed: bool = False  # in its last run, as the finding says
    other_failure: str = ""  # its last words, if it failed in some other way
    obstacle: str = ""  # why it was not run


def trial_words(reproduction: Reproduction) -> str:
    if reproduction.has_failed:
        when = f", in run {reproduction.runs}" if reproduction.runs > 1 else ""
        return f"The script failed the same way in a fresh environment{when}."
    if reproduction.other_failure:
        return f"In a fresh environment the script failed in another way: {reproduction.other_failure[:200]}"
    if reproduction.runs:
        return f"The script did not fail in a fresh environment, in {count(reproduction.runs, 'run')}."
    return f"The script was not run in a fresh environment: {reproduction.obstacle}."


def as_published(script: str) -> str:
    """Return the script as a report shows it, so that what is tried is what is read."""
    return _without_paths(script).strip()


def upstream_report(finding: Finding, reproduction: Reproduction, ran_on: System) -> str:
    finding = replace(finding, output=users_frames(finding.output), python_stack=users_frames(finding.python_stack))
    finding = decode(Finding, map_strings(encode(readable(finding)), _without_paths))
    install = " ".join(map(_as_argument, reproduction.pins))
    commands = f"pip install {install}\npython -c {_quoted(as_published(reproduction.script), ran_on)}"
    files = [f"- {escaped(owner_of(culprit))}: {escaped(culprit.file)}" for culprit in finding.culprits]
    sections = {
        "To reproduce": [_fenced(commands, "sh"), escaped(_without_paths(trial_words(reproduction)))],
        "What happens": [
            observations_table(finding),
            _fenced(output_tail(finding.output)),
            _fenced(visible(finding.python_stack)),
        ],
        "Cause": [
            prose(finding.mechanism),
            "\n".join(files),
            "\n".join(f"- Suspected, not proved: {escaped(suspect)}" for suspect in finding.suspects),
        ],
        "Suggested fix": [prose(finding.maintainers)],
        "Native stack": [_fenced(visible("\n".join(stack_lines(finding.stacks))))],
        "System": [escaped(system_words(ran_on))],
    }
    blocks = [f"# {escaped(finding.message)}"]
    for title, parts in sections.items():
        if any(parts):
            blocks += [f"## {title}", *filter(None, parts)]
    return "\n\n".join(blocks) + "\n"


def _as_argument(pin: str) -> str:
    pin = _without_paths(pin)
    return f'"{pin}"' if re.search(r"[^\w.=+-]", pin) else pin


def _without_paths(text: str) -> str:
    """A path is cut to its place in site-packages, or else to its file's name."""

    def shorten(folders: re.Match[str]) -> str:
        *outside, inside = _INSTALLED.split(folders[0])
        return inside if outside else ""

    text = re.sub(rf"(?<!\w){re.escape(os.path.expanduser('~'))}(?<![/\\])(?![\w/\\-])", "~", without_secrets(text))
    return _FOLDERS.sub(shorten, text)


def _quoted(script: str, ran_on: System) -> str:
    if "windows" not in ran_on.system.lower():
        # Where it can be, in the quotes that need no escape inside.
        return shlex.quote(script) if re.search(r'["$`\\!]', script) else f'"{script}"'
    # One line, with nothing in it that cmd or PowerShell would expand.
    literal = re.sub(r"""["'%$`!]""", lambda found: f"\\x{ord(found[0]):02x}", script.encode("unicode_escape").decode())
    return f"\"exec('{literal}')\""


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}" if text.strip() else ""
