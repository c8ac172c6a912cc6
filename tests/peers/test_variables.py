"""A profile's variables reach every process that can import the peer."""

import pytest

from helpers.adopters import offline_index
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel

NAME = "ORT_DISABLE_TELEMETRY"


@pytest.fixture
def seen(tmp_path, monkeypatch):
    """A stand-in for ONNX Runtime, as a dependency of `alpha`, notes the variable at each import."""
    monkeypatch.delenv(NAME, raising=False)
    log = tmp_path / "seen.txt"
    source = f"import os\nprint(os.environ.get({NAME!r}), file=open({str(log)!r}, 'a'), flush=True)"
    make_wheel(tmp_path, "onnxruntime-other", {"onnxruntime/__init__.py": source})
    make_wheel(tmp_path / "dist", "alpha", {"alpha.py": "import onnxruntime"}, requires=["onnxruntime-other"])
    return lambda: set(log.read_text().split())


@pytest.mark.parametrize(("given", "expected"), [({}, "1"), ({NAME: "0"}, "0")])
def test_check_turns_telemetry_off_unless_the_user_chose(given, expected, seen, tmp_path):
    coimport("check", "dist", cwd=tmp_path, env=offline_index(tmp_path) | given)
    assert seen() == {expected}


def test_run_turns_telemetry_off_in_the_projects_tests_too(seen, tmp_path):
    make_wheel(tmp_path, "beta", {"beta.py": ""})
    write_files(tmp_path, {"coimport.toml": 'peers = ["beta"]\ntest-command = \'python -c "import alpha"\''})
    ran = coimport("run", "--wheels", "dist", cwd=tmp_path, env=offline_index(tmp_path))
    assert ran.code == 0, ran.text
    assert seen() == {"1"}


def test_a_profile_of_ones_own_sets_variables(tmp_path):
    wheel = make_wheel(tmp_path, "alpha", {"alpha.py": "import os\nassert os.environ['QUIET'] == 'yes'"})
    write_files(tmp_path, {"alpha.toml": 'name = "alpha"\n[modules.alpha]\n[variables]\nQUIET = "yes"'})
    assert coimport("check", wheel, "--profile", tmp_path / "alpha.toml").code == 0
