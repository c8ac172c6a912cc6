"""A peer that misuses freed memory at exit is only a warning, and does not hide the release's own fault there."""

import json

from helpers.native import library, package
from helpers.tools import coimport, require_linux, write_files

WRONG_ORDER = """
static volatile int *volatile table;
static struct User { ~User() { if (table) table[8] = 1; } } user;
static struct Owner { ~Owner() { free((void *)table); } } owner;
API void make_table() { table = (int *)calloc(16, 4); }
"""


def run_beside_the_peer(root, code):
    require_linux("g++")
    peer = package(root / "peers", "peer", "lib.make_table()", [library(root / "build", "peers", WRONG_ORDER)])
    package(root / "dist", "alpha", code, [library(root / "build", "own", WRONG_ORDER)])
    config = f"peers = {json.dumps([str(peer)])}\nendings = []\ntest-command = \"python -c 'import alpha, peer'\""
    write_files(root, {"coimport.toml": config})
    ran = coimport("run", "--wheels", root / "dist", cwd=root)
    (cell,) = ran.result["cells"]
    findings = [finding for finding in cell["findings"] if finding["rule"] == "library-torn-down"]
    return ran, {finding["culprits"][0]["distribution"]: finding["severity"] for finding in findings}


def test_a_healthy_release_passes(tmp_path):
    ran, severities = run_beside_the_peer(tmp_path, "")
    assert severities == {"peer": "warning"}
    assert ran.code == 0, ran.text


def test_a_fault_that_shows_only_beside_that_peer_still_blocks(tmp_path):
    """The peer is loaded last, so its own fault comes first."""
    code = """
import atexit
if "peer" not in sys.modules:
    atexit.register(lambda: "peer" in sys.modules and lib.make_table())
"""
    ran, severities = run_beside_the_peer(tmp_path, code)
    assert severities == {"peer": "warning", "alpha": "error"}
    assert ran.code == 1
