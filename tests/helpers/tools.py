import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]


def require(*programs):
    """Skip on a user's machine, and fail in CI, when a program is missing."""
    for program in programs:
        if not shutil.which(program):
            unavailable(f"{program} is not installed")


def require_linux(*programs):
    """Elsewhere `gcc` may well exist, and makes another kind of binary."""
    if sys.platform != "linux":
        unavailable("this needs a compiler for Linux")
    require(*programs)


def write_files(folder, files):
    """Dedented, and with the line ends that the text has."""
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(text).encode())
    return Path(folder)


def unavailable(reason):
    (pytest.fail if os.environ.get("COIMPORT_TESTS_NO_SKIP") else pytest.skip)(reason)


@dataclass
class Ran:
    code: int
    text: str
    result: dict | None

    @property
    def first(self):
        assert self.result["findings"], self.text
        return self.result["findings"][0]

    @property
    def rules(self):
        return [finding["rule"] for finding in self.result["findings"]]


def coimport(*arguments, cwd=None, env=None, with_json=True, memory=None):
    """Run the command line as a user would. No run may end in a traceback of coimport's own."""
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "result.json")
        command = [sys.executable, "-m", "coimport", *map(str, arguments), *(["--json", saved] if with_json else [])]
        if memory:
            command = ["prlimit", f"--data={memory}", *command]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
        done = subprocess.run(
            command, cwd=cwd, env=environment | (env or {}), capture_output=True, encoding="utf-8", errors="replace"
        )
        text = done.stdout + done.stderr
        assert "coimport/cli/__init__.py" not in text.replace("\\", "/"), text
        return Ran(done.returncode, text, json.loads(saved.read_text()) if saved.exists() else None)
