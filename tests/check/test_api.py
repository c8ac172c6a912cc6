import pytest

from coimport import api
from coimport.errors import UsageError
from helpers.native import library, package


def test_check_returns_the_result(tmp_path):
    result = api.check(package(tmp_path, "alpha"), package(tmp_path, "beta", "assert 'alpha' not in sys.modules"))
    assert (result.verdict, result.findings[0].order) == ("fail", ("alpha", "beta"))


def test_scan_runs_nothing(tmp_path):
    source = f'static int ran = fclose(fopen("{tmp_path}/ran", "w"));'
    result = api.scan(package(tmp_path, "alpha", "", [library(tmp_path, "core", source)]))
    assert (result.verdict, [binary.file for binary in result.binaries]) == ("pass", ["alpha/core.so"])
    assert not (tmp_path / "ran").exists()


def test_bad_input_raises():
    with pytest.raises(UsageError, match="no such file"):
        api.check("missing.whl")
