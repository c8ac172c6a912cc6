"""A peer's change of the floating-point mode must not hide the same change by the release."""

import pytest

from helpers.native import ROUNDS, package

EXERCISE = 'exercises."alpha" = "smoke.py"\n'


@pytest.mark.parametrize(("call", "is_blamed"), [(ROUNDS, True), ("pass", False)], ids=["changes", "healthy"])
def test_a_call_after_the_exercise_has_imported_such_a_peer(release, call, is_blamed):
    release.peers = [package(release.root / "other", "peer", ROUNDS)]
    release.add({"_core": ""}, code=f"import ctypes\nfrom . import _core\ndef work(): {call}")
    release.run(EXERCISE, {"smoke.py": "import peer\nalpha.work()"})
    blamed = [(error["rule"], error["culprits"][0]["distribution"]) for error in release.errors]
    assert blamed == [("float-mode-changed", "alpha")] * is_blamed, release.ran.text
    assert release.gate.code == is_blamed


def test_another_value_of_the_mode_that_the_peer_has_changed(release):
    other_way = ROUNDS.replace("0x400, 0x400000", "0x800, 0x800000")
    release.peers = [package(release.root / "other", "peer", ROUNDS)]
    release.add({"_core": f"import ctypes, sys\nif 'peer' in sys.modules: {other_way}"})
    error = release.one_error()
    assert (error["rule"], error["culprits"][0]["file"]) == ("float-mode-changed", "alpha/_core.so")
