"""Makes text from wheels and child processes inert. Each format adds its own escaping on top."""

import re

from coimport.support.secrets import without_secrets

_ANSI = re.compile(r"\x1b\[[0-?]{0,64}[ -/]{0,8}[@-~]")
# Controls, line and paragraph separators, direction overrides, lone surrogates and what XML forbids.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")
_COMMAND_AT_START = re.compile(r"^([^\S\n]*)(?=::)", re.MULTILINE)
_COMMAND_ANYWHERE = re.compile(r"##(?=(?:vso)?\[)")
_OWN_FILE = r'(?:<frozen (?:importlib|runpy)[^"]*|[^"\n]*[/\\]coimport[/\\]\w+[/\\]standalone[/\\][^"]*)'
_TEST_RUNNER_FILE = r'[^"\n]*-packages[/\\](?:_pytest|pluggy)[/\\][^"]*'
_OWN_FRAME = re.compile(rf'^  File "(?:{_OWN_FILE}|{_TEST_RUNNER_FILE})", line .*\n(?:    .*\n)*', re.MULTILINE)
_FRAME = r'(?:  File ".*\n(?:    .*\n)*+)'
_EARLY_FRAMES = re.compile(rf"^{_FRAME}+(?={_FRAME}{{2}})", re.MULTILINE)
_CACHED_SITE = re.compile(r"""(?<![^\s"'(])[^\s"'(]*environments[/\\][0-9a-f]{20}[/\\]\S{3,20}site-packages[/\\]""")
_OUTPUT_LINES = 40
_OUTPUT_COLUMNS = 2000


def visible(text: str) -> str:
    """Drops colour codes and passwords, spells out other controls, and breaks the runner's `##[error]` form."""
    text = without_secrets(_ANSI.sub("", text)).replace("\r\n", "\n").expandtabs(4)
    text = _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return _COMMAND_ANYWHERE.sub("## ", text)


def one_line(text: str) -> str:
    return " ".join(filter(None, (line.strip() for line in visible(text).split("\n"))))


def inert(text: str) -> str:
    """As `visible`, and no line starts with `::`, which a GitHub runner would obey."""
    return _COMMAND_AT_START.sub(r"\1| ", visible(text))


def users_frames(traceback: str) -> str:
    """Drop the frames of the probe, of importlib and of pytest, and the folder of a cached package."""
    return _CACHED_SITE.sub("", _OWN_FRAME.sub("", traceback))


def without_traceback(output: str, stack: str) -> str:
    """Drops the output's last traceback, if `stack` has every line of it."""
    before, heading, rest = users_frames(output).rpartition("Traceback (most recent call last):")
    return before if heading and set(rest.splitlines()) <= {"", *users_frames(stack).splitlines()} else output


def output_tail(output: str) -> str:
    """Keep the end of a child's output. Where it is long, frames give way to the lines that explain."""
    output = users_frames(output)
    if output.count("\n") > _OUTPUT_LINES:
        output = _EARLY_FRAMES.sub("  ...\n", output)
    lines = output.strip("\n").rstrip().split("\n")
    kept = []
    if len(lines) > _OUTPUT_LINES:
        kept.append(f"... {len(lines) - _OUTPUT_LINES} earlier lines")
    for line in lines[-_OUTPUT_LINES:]:
        if len(line) > _OUTPUT_COLUMNS:
            line = line[:_OUTPUT_COLUMNS] + " ..."
        kept.append(line)
    return visible("\n".join(kept))
