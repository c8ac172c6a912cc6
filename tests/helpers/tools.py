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

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="this needs Linux")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="this needs Linux or macOS")
with_a_recorder = pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no recorder")


def python_in(environment):
    return Path(environment, "Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def users_python(root, *requirements):
    """Make a user's own environment. Its files are copies, since uv would link two wheels' equal libraries to one."""
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, root], check=True)
    subprocess.run([*uv, "pip", "install", "--link-mode=copy", "--python", root, *requirements], check=True)
    return python_in(root)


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
    """In CI this fails, unless allowed_skips.toml lists it."""
    pytest.skip(reason)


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
    """Run the command line as a user would. No run may end in a bug of coimport's own."""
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
        assert "internal error: " not in text, text  # its exit code, 3, is one that many tests expect
        return Ran(done.returncode, text, json.loads(saved.read_text()) if saved.exists() else None)
