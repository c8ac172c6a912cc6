"""Commands for a person to paste into this machine's shell."""

import os
import shlex
from collections.abc import Sequence


def shell_line(words: Sequence[str]) -> str:
    if os.name == "nt":
        return " ".join(f'"{word}"' if shlex.quote(word.replace("\\", "/")).startswith("'") else word for word in words)
    return shlex.join(words)
