"""Keeps the values of a command's arguments out of what is shown and saved. Any of them may be a secret."""

import itertools
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_LEFT_OUT = "..."
_SHORTEST_VALUE = 4  # a shorter one would be found all over a traceback
_PYTHON = re.compile(r"python[\d.]*[tw]?(\.exe)?")
_OPTION = re.compile(r"--[A-Za-z][\w-]*(=|$)|-[A-Za-z]|--?$")
# Short options can share one dash. Of Python's, only -W, -X, -c and -m take the rest of the word.
_INLINE_PROGRAM = re.compile(r"-[^-WXcm]*c")
_ATTACHED_MODULE = re.compile(r"-[^-WXcm]*m.")
_ASSIGNMENT = re.compile(r"\w+=")
_SHELLS = ("sh", "bash", "dash", "zsh")


@dataclass(frozen=True)
class PublicCommand:
    words: tuple[str, ...]  # the program, its script and the names of its options
    values: tuple[str, ...]

    @classmethod
    def of(cls, command: Sequence[str]) -> "PublicCommand":
        first = Path(command[0])
        words = [first.name if first.is_absolute() else command[0]]
        values = []
        awaits_its_script = bool(_PYTHON.fullmatch(first.name))
        for before, word in itertools.pairwise(command):
            if awaits_its_script and (inline := _INLINE_PROGRAM.match(word)):
                awaits_its_script = False
                words.append(inline[0] if inline[0] == word else inline[0] + _LEFT_OUT)
                values.append(word.removeprefix(inline[0]))
            elif awaits_its_script:  # until then, the words are the interpreter's own
                is_an_option = word.startswith("-") and word != "-" and not _ATTACHED_MODULE.match(word)
                awaits_its_script = is_an_option or before in ("-X", "-W")
                words.append(word)
            elif _PYTHON.fullmatch(word) and not words[-1].startswith("-"):
                awaits_its_script = True
                words.append(word)
            else:
                option = _OPTION.match(word)
                name = option[0] if option else ""
                words.append(name if name == word else name + _LEFT_OUT)
                values.append(word.removeprefix(name))
                if assignment := _ASSIGNMENT.match(word):
                    values.append(word[assignment.end() :])
                if first.stem in _SHELLS and _INLINE_PROGRAM.fullmatch(before):
                    values += _values_in_shell_line(word)
        return cls(tuple(words), tuple(values))

    def hide_in(self, text: str) -> str:
        """Take the values out of what the command printed or raised."""
        for value in sorted(self.values, key=len, reverse=True):
            if len(value) >= _SHORTEST_VALUE:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", _LEFT_OUT, text)
        return text


def _values_in_shell_line(line: str) -> tuple[str, ...]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return PublicCommand.of(["env", *lexer]).values
    except ValueError:  # quoting that only the shell understands
        return PublicCommand.of(["env", *line.split()]).values
