"""`check --vary`, and the search for the nearest versions that work."""

import pytest

from coimport.checks.options import CheckOptions
from coimport.commands.vary import vary
from coimport.errors import UsageError
from coimport.model.findings import Verdict
from coimport.model.targets import host_target
from coimport.plan.selection import Selection
from coimport.versions.edges import find_edges
from coimport.versions.nearest import nearest_working_pins
from helpers.wheels import make_wheel

VERDICTS = {True: Verdict.PASS, False: Verdict.FAIL, None: Verdict.INCOMPLETE}
CLASHING = "import sys\nif 'beta' in sys.modules: raise ImportError('clash')"


def verdicts(result):
    return {each.version: str(each.verdict) for each in result.versions}


@pytest.mark.parametrize("newer_pass", [True, False])
def test_one_edge_among_32_releases_takes_at_most_12_tries(newer_pass):
    for edge in range(1, 32):
        for broken in ({}, {0, 1, 2, 16}, {15, 16, 31}):
            truth = [None if index in broken else (index >= edge) is newer_pass for index in range(32)]
            outcomes = find_edges(32, [VERDICTS[passes] for passes in truth].__getitem__)
            usable = [index for index in range(32) if index not in broken]
            if usable[0] < edge <= usable[-1]:
                assert {max(i for i in usable if i < edge), min(i for i in usable if i >= edge)} <= set(outcomes)
                assert len(outcomes) <= 12


def test_ends_that_agree_do_not_hide_the_middle():
    assert {12, 13, 17, 18} <= set(find_edges(32, lambda index: VERDICTS[not 13 <= index <= 17]))
    assert len(find_edges(32, lambda _: Verdict.PASS)) == len(find_edges(32, lambda _: Verdict.INCOMPLETE)) == 12


def test_vary_finds_the_edge_and_steps_over_what_fails_alone(house):
    make_wheel(house, "beta", {"beta.py": ""})
    for minor in range(10):
        source = "raise ValueError" if minor == 5 else CLASHING if minor > 5 else ""
        make_wheel(house, "alpha", {"alpha.py": source}, f"1.{minor}")
    result = vary(Selection(("alpha>=1.1", "beta")), CheckOptions(), "Alpha")
    tried = verdicts(result)
    assert [tried[each] for each in ("1.4", "1.5", "1.6")] == ["pass", "incomplete", "fail"]
    assert (list(tried), "1.0" in tried, result.verdict) == (sorted(tried), False, "fail")
    assert "alpha==1.6" in result.findings[0].reproduce
    assert result.notes[-4:-1] == (
        "alpha 1.4 passes, and 1.6 fails.",
        "Use `alpha>=1.1,<1.5`.",
        "Skipped alpha 1.5: fails alone.",
    )
    assert result.notes[-1].startswith("Releases of alpha not tried: 1.2")


def test_a_dependency_that_breaks_its_user_is_the_clash(house):
    make_wheel(house, "beta", {"beta.py": "from alpha import old"}, requires=["alpha"])
    make_wheel(house, "alpha", {"alpha.py": "old = 1"}, "1")
    make_wheel(house, "alpha", {"alpha.py": ""}, "2")
    assert verdicts(vary(Selection(("beta",)), CheckOptions(), "alpha")) == {"1": "pass", "2": "fail"}
    with pytest.raises(UsageError, match="nothing here installs it"):
        vary(Selection(("beta",)), CheckOptions(), "alpah")


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (lambda a, b: b < 20, {"b": "19"}),
        (lambda a, b: a >= 26, {"a": "26"}),
        (lambda a, b: a >= 26 or None, {"a": "26"}),
        (lambda a, b: a >= 28 or a <= 15, {"a": "15"}),
        (lambda a, b: a <= 3, {"a": "3"}),
        (lambda a, b: False, None),
    ],
)
def test_the_nearest_working_pins(outcome, expected, house):
    for number in range(31):
        make_wheel(house, "a", {}, str(number))
    for number in range(18, 24):
        make_wheel(house, "b", {}, str(number))
    pins, tried = {"a": "20", "b": "20", "c": "1"}, []

    def passes(changed):
        tried.append(changed)
        return VERDICTS[outcome(int(changed["a"]), int(changed["b"]))]

    assert nearest_working_pins(pins, ["a", "b"], host_target(), passes) == (expected and pins | expected)
    assert len(tried) <= 16
