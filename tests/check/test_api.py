import subprocess
import sys
import zipfile

import pytest

from coimport import api
from coimport.errors import UsageError
from helpers.native import SO, library, package
from helpers.tools import linux_only


def test_check_returns_the_result(tmp_path):
    result = api.check(package(tmp_path, "alpha"), package(tmp_path, "beta", "assert 'alpha' not in sys.modules"))
    assert (result.verdict, result.findings[0].order) == ("fail", ("alpha", "beta"))


@linux_only
def test_scan_runs_nothing(tmp_path):
    source = f'static int ran = fclose(fopen("{tmp_path}/ran", "w"));'
    result = api.scan(package(tmp_path, "alpha", "", [library(tmp_path, "core", source)]))
    assert (result.verdict, [binary.file for binary in result.binaries]) == ("pass", [f"alpha/core{SO}"])
    assert not (tmp_path / "ran").exists()


def test_bad_input_raises():
    with pytest.raises(UsageError, match="no such file"):
        api.check("missing.whl")


@linux_only
def test_scanning_an_environment_runs_none_of_its_start_up_code(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    zipfile.ZipFile(package(tmp_path, "alpha", "", [library(tmp_path, "core", "")])).extractall(site)
    for name in ("alpha.pth", "sitecustomize.py"):
        (site / name).write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n")
    assert [binary.file for binary in api.scan(env=tmp_path / "env/bin/python").binaries] == [f"alpha/core{SO}"]
    assert not (tmp_path / "ran").exists()


@linux_only
def test_scanning_a_windows_environment_from_linux(tmp_path):
    wheel = package(tmp_path, "alpha", "", [library(tmp_path, "core", "", "windows")], "windows")
    zipfile.ZipFile(wheel).extractall(tmp_path / "env/Lib/site-packages")
    assert [binary.file for binary in api.scan(env=tmp_path / "env/Scripts/python.exe").binaries] == ["alpha/core.dll"]
