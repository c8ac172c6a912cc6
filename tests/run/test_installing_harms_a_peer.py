"""Releases whose files harm a peer, or are mistaken for the peer's."""

import shutil

import pytest

from helpers.native import package, solver_user
from helpers.wheels import make_wheel


def test_a_pth_file_that_kills_the_peer(release, tmp_path):
    release.peers = [package(tmp_path / "touchy", "peer", "if 'MODE' in os.environ: os.abort()")]
    release.add({"_core": ""})
    make_wheel(release.dist, "hook", {"hook.py": "", "hook.pth": "import os; os.environ['MODE'] = '1'"})
    release.run('peer-versions = "newest"')
    errors = [error for cell in release.ran.result["cells"] for error in cell["findings"]]
    assert ("install-breaks-peer", "hook.pth") in [(error["rule"], error["culprits"][0]["file"]) for error in errors]
    assert release.gate.code == 1


@pytest.mark.parametrize(("first_failure_without_it", "rules"), [(40, []), (0, ["install-breaks-peer"])])
def test_a_rare_fault_of_the_peers_that_happens_to_look_common(release, tmp_path, first_failure_without_it, rules):
    """Beside the wheel, the peer fails in two of its first runs."""
    code = f"""
import importlib.util
is_beside = bool(importlib.util.find_spec("alpha"))
with open({str(tmp_path)!r} + f"/count-{{is_beside}}", "ab", buffering=0) as count:
    count.write(b".")
    if count.tell() in ((1, 3) if is_beside else ({first_failure_without_it},)):
        atexit.register(os.abort)
"""
    release.peers = [package(tmp_path / "shaky", "peer", f"import atexit\n{code}")]
    release.add({"_core": ""})
    release.run()
    assert [found["rule"] for found in release.cell["findings"] if found["severity"] == "error"] == rules


@pytest.mark.parametrize("path", ["data/table.bin", "{}-1.0.data/scripts/tool", "{}-1.0.data/data/include/x.h"])
def test_a_file_that_overwrites_the_peers(release, tmp_path, path):
    release.peers = [make_wheel(tmp_path / "other", "peer", {"peer.py": "", path.format("peer"): "theirs"})]
    release.add({"_core": ""})
    make_wheel(release.dist, "tables", {"tables.py": "", path.format("tables"): "ours"})
    assert release.one_error()["rule"] == "file-collision"


def test_files_outside_site_packages_that_harm_nobody(release, tmp_path):
    def files(name):
        own = {f"{name}-1.0.data/{path}": name for path in ("headers/x.h", "data/LICENSE", "data/share/doc/README")}
        return {f"{name}.py": "", f"{name}-1.0.data/data/include/same.h": "", **own}

    release.peers = [make_wheel(tmp_path / "other", "peer", files("peer"))]
    release.add({"_core": ""})
    make_wheel(release.dist, "tables", files("tables"))
    assert release.run() == 0, release.ran.text


@pytest.mark.parametrize(
    ("ours", "theirs", "code"),
    [
        ("", "def go(): pass", 1),
        ("# a licence", "def go(): pass", 1),
        ("def go(): pass", "# a licence", 1),
        ("# a licence", "__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n__version__ = '1'", 0),
    ],
)
def test_only_a_namespace_may_share_its_init(release, tmp_path, ours, theirs, code):
    release.peers = [make_wheel(tmp_path / "other", "peer", {"peer/__init__.py": "", "peer/ops/__init__.py": theirs})]
    files = {"peer/ops/__init__.py": ours, "peer/ops/extra.py": "", "extra.py": ""}
    release.add({"_core": ""})
    make_wheel(release.dist, "extra", files)
    assert release.run() == code, release.ran.text
    assert [error["rule"] for error in release.errors] == ["file-collision"] * code


def test_a_peers_different_copy_of_a_bundled_library(release, tmp_path):
    release.peers = [solver_user(tmp_path / "theirs", "peer", ["more", "solve"])]
    release.add({"_core": ""})
    shutil.copy(solver_user(tmp_path / "ours", "beta", ["solve"]), release.dist)
    assert release.one_error()["rule"] == "library-name-clash"


def test_a_models_weights_are_not_taken_for_a_pth_file(release, tmp_path):
    release.peers = [package(tmp_path / "touchy", "peer", "if 'MODE' in os.environ: os.abort()")]
    release.add({"_core": ""})
    files = {"hook/__init__.py": "", "hook/weights.pth": "", "start.pth": "import os; os.environ['MODE'] = '1'"}
    make_wheel(release.dist, "hook", files)
    assert release.run() == 1, release.ran.text
    blamed = [culprit["file"] for error in release.errors for culprit in error["culprits"]]
    assert "start.pth" in blamed
    assert "hook/weights.pth" not in blamed
