"""An exercise that stops early, or whose tests fail unheard, has not run."""

import pytest

BESIDE = "'peer' in sys.modules"
EXERCISE = 'exercises."alpha" = "smoke.py"\n'
SUITE = f"import sys, unittest\nclass One(unittest.TestCase):\n    def test_it(self): assert not {BESIDE}\n"


@pytest.mark.parametrize(
    ("work", "exercise"),
    [
        (f"{BESIDE} and sys.exit(0)", "alpha.work()\nprint('the rest')"),
        (f"{BESIDE} and sys.exit()", "import sys\ndef main():\n    alpha.work()\nsys.exit(main())"),
        (f"{BESIDE} and __import__('unittest').TestCase().skipTest('no')", "def test_it(): alpha.work()"),
    ],
    ids=["exit", "exit-in-main", "skip"],
)
def test_a_call_that_ends_it_only_beside_the_peer(release, work, exercise):
    release.add({"_core": f"import sys\ndef work(): {work}"}, code="from ._core import work")
    error = release.one_error(EXERCISE, {"smoke.py": exercise})
    assert "exits or skips its test, but not alone" in error["observations"][0]["detail"]


@pytest.mark.parametrize("runner", ["unittest.main(exit=False)", "unittest.main()"])
def test_a_runner_whose_test_fails(release, runner):
    release.add({"_core": ""})
    error = release.one_error(EXERCISE, {"smoke.py": SUITE + runner})
    assert "ran tests that failed: __main__.One.test_it" in error["observations"][0]["detail"]


def test_an_exit_that_is_the_same_alone_or_that_the_exercise_asks_for(release):
    release.add({"_core": "import sys\ndef main(): sys.exit(0)"}, code="from ._core import main")
    exercise = f"import sys\nif {BESIDE}: sys.exit(0)\nalpha.main()"
    assert release.run(EXERCISE, {"smoke.py": exercise}) == 0, release.ran.text
