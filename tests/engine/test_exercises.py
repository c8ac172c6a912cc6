import pytest

from coimport.engine.exercises import does_something
from coimport.model.scenarios import Exercise


@pytest.mark.parametrize("source", ["alpha.run()", "def test_run(): alpha.run()", "print(alpha.run())"])
def test_an_exercise_that_calls_or_defines_a_test_counts(source):
    assert does_something(Exercise("alpha", source))


@pytest.mark.parametrize(
    "source", ["print(alpha.__version__)", "def main(): alpha.run()", "import testing", "from alpha import test_run"]
)
def test_one_that_only_imports_defines_or_prints_does_not(source):
    assert not does_something(Exercise("alpha", source))
