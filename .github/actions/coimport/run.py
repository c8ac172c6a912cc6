"""Installs the checkout that holds this action, apart from the job's own Python, and runs it."""

import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

checkout = Path(__file__).resolve().parents[3]
environment = Path(os.environ["RUNNER_TEMP"], "coimport-action")
python = environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
installed = environment / "installed"

if not installed.exists():
    venv.create(environment, with_pip=True, clear=True, symlinks=sys.platform != "win32")
    subprocess.run([python, "-m", "pip", "install", "--quiet", f"{checkout}[cibuildwheel]"], check=True)
    installed.touch()
sys.exit(subprocess.call([python, "-P", "-m", "coimport", *shlex.split(os.environ["COIMPORT_ARGS"])]))
