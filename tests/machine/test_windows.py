"""What only Windows does. Elsewhere these are not collected, and `nox -s tests-wine` runs them."""

import json
import os
import shutil
import stat
import subprocess
import sys

import pytest

from coimport.build import msvc
from coimport.support import cache
from helpers.tools import write_files

__test__ = sys.platform == "win32"

WAITS = """
import time
try:
    open("ready", "w").close()
    time.sleep(60)
finally:
    open("reached", "w")
"""
COIMPORT_WITH_CTRL_C = """
import ctypes, os, threading, time
from coimport.cli import main

def press():
    while not os.path.exists("ready"):
        time.sleep(0.05)
    ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)

ctypes.windll.kernel32.SetConsoleCtrlHandler(None, 0)  # a CI runner may have turned Ctrl-C off
threading.Thread(target=press, daemon=True).start()
main()
"""


def test_ctrl_c_is_kept_from_the_command_until_its_stacks_are_taken(tmp_path):
    write_files(tmp_path, {"app.py": WAITS})
    words = [sys.executable, "-c", COIMPORT_WITH_CTRL_C, "why", "--json=result.json", "--", sys.executable, "app.py"]
    own_console = subprocess.CREATE_NO_WINDOW
    done = subprocess.run(words, cwd=tmp_path, input=b"", capture_output=True, creationflags=own_console, timeout=300)
    (finding,) = json.loads((tmp_path / "result.json").read_text())["findings"]
    assert not (tmp_path / "reached").exists()
    assert finding["stacks"], done.stdout


@pytest.mark.parametrize(("chosen", "used"), [("g++", "cl"), ("clang-cl", "clang-cl")])
def test_msvc_comes_before_gnu_tools_on_the_path(tmp_path, monkeypatch, chosen, used):
    write_files(tmp_path, {"git/link.exe": "", "vc/link.exe": "", "vc/cl.exe": ""})
    monkeypatch.setenv("PATH", f"{tmp_path / 'git'};{tmp_path / 'vc'};{os.environ['PATH']}")
    monkeypatch.setenv("VSCMD_ARG_TGT_ARCH", "x64")
    monkeypatch.setenv("CXX", chosen)
    monkeypatch.setattr(msvc, "developer_variables", msvc.developer_variables.__wrapped__)  # without its cache
    variables = msvc.compiler_variables("x86_64")
    assert variables["CXX"] == used
    assert os.path.samefile(shutil.which("link", path=variables["PATH"]), tmp_path / "vc/link.exe")


def test_a_folder_with_very_long_paths_is_removed(tmp_path):
    deep = "\\\\?\\" + os.path.join(tmp_path, "entry", *["d" * 100] * 3)
    os.makedirs(deep)
    write_files(deep, {"read-only": ""})
    os.chmod(os.path.join(deep, "read-only"), stat.S_IREAD)
    cache.remove(tmp_path / "entry")
    assert os.listdir(tmp_path) == []
