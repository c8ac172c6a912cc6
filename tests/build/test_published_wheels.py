"""Published wheels with several pybind11 modules pass their own tests after `coimport isolate`."""

import re
import subprocess
import sys
import zipfile

import pytest

from coimport.install.environments import provide_environment
from coimport.install.interpreters import find_interpreter
from coimport.isolation.default_id import is_default_id
from coimport.model.targets import host_target
from helpers.projects import ids_of
from helpers.tools import coimport, require

# For each wheel, the part of its suite that calls its pybind11 modules.
SUITES = {
    "pyamg==5.4.1": ["pyamg.amg_core", "pyamg.relaxation", "pyamg.classical", "pyamg.tests"],
    "scipy==1.17.1": [
        "scipy.fft._pocketfft.tests.test_basic",
        "scipy.io.tests.test_mmio",
        "scipy.optimize.tests.test_isotonic_regression",
        "scipy.optimize.tests.test_milp",
        "scipy.spatial.tests.test_distance",
    ],
    "matplotlib==3.11.2": [
        "matplotlib.tests.test_ft2font",
        "matplotlib.tests.test_path",
        "matplotlib.tests.test_transforms",
        "matplotlib.tests.test_triangulation",
        "matplotlib.tests.test_agg",
    ],
}


def download(pin, folder, *options):
    pip = [sys.executable, "-m", "pip"]
    subprocess.run(
        [*pip, "download", "-q", "--no-deps", "--only-binary=:all:", "-d", folder, *options, pin], check=True
    )
    (wheel,) = folder.glob("*.whl")
    return wheel


def outcomes(wheel, modules, folder):
    """Run the wheel's own tests, and give each one's outcome."""
    interpreter = find_interpreter(host_target().platform, None)
    python = provide_environment(interpreter, [str(wheel), "pytest", "hypothesis"]).python
    # From a copy, which comes first on the path, as matplotlib's tests insist on a folder that its wheel lacks.
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    for tests in folder.glob("matplotlib/tests"):
        (tests / "baseline_images").mkdir()
    command = [python, "-B", "-m", "pytest", "-v", "--tb=no", "-p", "no:cacheprovider", "--pyargs", *modules]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return dict(re.findall(r"(?m)^\S*?([^/\s]*::.*?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL)\b", said))


@pytest.mark.slow
@pytest.mark.parametrize("pin", SUITES)
def test_its_own_tests_pass_as_before(tmp_path, pin):
    wheel = download(pin, tmp_path)
    ids = ids_of(coimport("isolate", wheel, "--out", tmp_path / "out", cwd=tmp_path))
    assert len(ids) > 2
    assert not any(map(is_default_id, ids.values()))

    before = outcomes(wheel, SUITES[pin], tmp_path / "before")
    after = outcomes(tmp_path / "out" / wheel.name, SUITES[pin], tmp_path / "after")
    print({outcome: list(after.values()).count(outcome) for outcome in set(after.values())})
    assert list(before.values()).count("PASSED") > 50
    assert after == before


@pytest.mark.slow
def test_pybind11s_own_translators_do_not_group_the_modules_of_an_msvc_wheel(tmp_path):
    require("wine")
    wheel = download("pyamg==5.4.1", tmp_path, "--platform=win_amd64")
    ran = coimport("isolate", wheel, "--out", tmp_path / "out", cwd=tmp_path)
    ids = ids_of(ran)
    assert ran.result["depth"] == "wine"
    assert len(set(ids.values())) == len(ids) > 2
