"""What needs no compiler, and so runs natively on Linux, Windows and macOS alike."""

import os
import sys
from pathlib import Path

import pytest

from coimport.install import interpreters
from coimport.model.scenarios import Command, Scenario
from coimport.model.targets import host_target
from coimport.probe.prober import Prober
from helpers.native import package
from helpers.tools import coimport
from helpers.wheels import make_wheel


@pytest.mark.parametrize(
    ("code", "status", "phase"),
    [
        ("os.abort()", "crash", "import"),
        ("import atexit; atexit.register(os.abort)", "crash", "finalize"),
    ],
)
def test_a_fault_in_one_order_is_found(tmp_path, code, status, phase):
    ran = coimport(
        "check", package(tmp_path, "alpha"), package(tmp_path, "beta", f"if 'alpha' in sys.modules:\n {code}")
    )
    assert (ran.code, ran.first["order"], ran.first["phase"]) == (1, ["alpha", "beta"], phase), ran.text
    assert {record["status"] for record in ran.result["scenarios"]} == {"pass", status}
    assert ran.result["depth"] == "native"


def test_a_metapackage_is_tested_by_what_it_brings(tmp_path):
    package(tmp_path / "index", "beta", "assert 'alpha' not in sys.modules")
    wheels = package(tmp_path, "alpha"), make_wheel(tmp_path, "bundle", {}, requires=["beta"])
    (tmp_path / "uv.toml").write_text("no-index = true")
    settings = {"UV_CONFIG_FILE": str(tmp_path / "uv.toml"), "UV_FIND_LINKS": str(tmp_path / "index")}
    ran = coimport("check", *wheels, env=settings)
    assert (ran.code, ran.first["order"]) == (1, ["alpha", "beta"]), ran.text


@pytest.mark.parametrize(
    ("files", "code"),
    [({"one.py": "raise ImportError", "two.py": "raise ImportError"}, 3), ({"data/table.csv": ""}, 0)],
)
def test_an_item_that_went_untested_is_named(tmp_path, files, code):
    ran = coimport("check", package(tmp_path, "alpha"), make_wheel(tmp_path, "other", files))
    assert (ran.code, "other" in str([ran.result["incomplete"], ran.result["not_tried"]])) == (code, True), ran.text


@pytest.mark.parametrize("codes", [(0, 0), (0, 5), (5, 0)])
def test_every_line_of_a_test_command_counts(codes):
    command = "".join(f'"{sys.executable}" -c "raise SystemExit({code})"\n' for code in codes)
    environment = interpreters.inspect_environment(sys.executable)
    assert Prober(environment).run(Scenario((), command=Command(command))).status.is_fault == any(codes)


def test_a_python_is_found_without_its_version_in_its_name(tmp_path, monkeypatch):
    """On Windows no interpreter is called python3.12."""
    if sys.platform == "win32":
        folder = f"{Path(sys._base_executable).parent};{os.environ['PATH']}"
    else:
        folder = tmp_path
        (folder / "python").symlink_to(os.path.realpath(sys._base_executable))
    monkeypatch.setenv("PATH", str(folder))
    found = list(interpreters._candidates(host_target()))[-1]
    assert interpreters.inspect_environment(found).interpreter.target == host_target()
